// The worker's downloads: prefetched in parallel if the manifest lists them, otherwise synchronous.

const PROGRESS_INTERVAL_MS = 150;

/** @type {Map<string, Uint8Array<ArrayBuffer>>} */
const prefetched = new Map();

/** @type {Response[]} */
const uncachedResponses = [];

export const openFileCache = () => caches.open("crtlab files");

/** @param {Response[]} responses */
async function cacheResponses(responses) {
  for (const response of responses) {
    const cache = await openFileCache();
    if (!(await cache.match(response.url))) await cache.put(response.url, response);
  }
}

let pendingCacheWrites = Promise.resolve();

/** Put the responses so far in the file cache, so that the service worker does not download them again. */
export function cacheDownloads() {
  const responses = uncachedResponses.splice(0);
  pendingCacheWrites = pendingCacheWrites.finally(() => cacheResponses(responses));
  return pendingCacheWrites;
}

/** @param {string} url */
const createDownloadError = (url) =>
  new Error(`${url.split("/").pop()} could not be downloaded. Check the connection.`);

/** @param {string} url */
export const fetchBytes = async (url) => new Uint8Array(await (await fetch(url)).arrayBuffer());

/** Download `url` for a later `fetchSync`. @param {string} url */
export async function prefetch(url) {
  prefetched.set(url, await fetchBytes(url));
}

/**
 * Synchronous, because a Python import cannot await a promise. Workers may block.
 * @param {string} url
 */
export function fetchSync(url) {
  const bytes = prefetched.get(url);
  prefetched.delete(url);
  if (bytes) return bytes;
  const request = new XMLHttpRequest();
  request.open("GET", url, false);
  request.responseType = "arraybuffer";
  try {
    request.send();
  } catch {
    throw createDownloadError(url);
  }
  if (request.status !== 200) throw createDownloadError(url);
  return new Uint8Array(/** @type {ArrayBuffer} */ (request.response));
}

/**
 * Wrap the global `fetch`, which Pyodide also uses, to count bytes and decompress `.packed` files.
 * @param {(byteCount: number) => void} onProgress
 * @returns {Promise<never>} rejects when a download fails; Pyodide would only log that, and then hang
 */
export function interceptFetch(onProgress) {
  const originalFetch = fetch;
  let [receivedBytes, reportTime] = [0, 0];
  /** @param {Uint8Array} chunk */
  const countBytes = (chunk) => {
    receivedBytes += chunk.length;
    if (performance.now() < reportTime) return;
    reportTime = performance.now() + PROGRESS_INTERVAL_MS;
    onProgress(receivedBytes);
  };
  return new Promise((_, reject) => {
    globalThis.fetch = async (url, options) => {
      const onError = () => reject(createDownloadError(String(url)));
      const response = await originalFetch(url, options).catch(() => Response.error());
      if (response.ok) uncachedResponses.push(response.clone());
      else onError();
      response
        .clone()
        .body?.pipeTo(new WritableStream({ write: countBytes }))
        .catch(onError);
      if (!response.url.endsWith(".packed")) return response;
      return new Response(response.body?.pipeThrough(new DecompressionStream("gzip")));
    };
  });
}
