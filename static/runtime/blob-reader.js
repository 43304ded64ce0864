// Reads a Blob in chunks, for `wasm_core/worker_protocol.py`.

/**
 * Transfer `buffer` to a closed port, which frees it at once. Detaching it would wait for garbage collection.
 * @param {ArrayBuffer} buffer
 */
function freeBuffer(buffer) {
  const { port1, port2 } = new MessageChannel();
  port1.postMessage(null, [buffer]);
  port2.close();
}

/** Allocates a buffer per chunk, and its page faults cost more than the read. @param {Blob} blob @param {number} maxBytes */
async function* readSlices(blob, maxBytes) {
  for (let offset = 0; offset < blob.size; offset += maxBytes) {
    const buffer = await blob.slice(offset, offset + maxBytes).arrayBuffer();
    yield new Uint8Array(buffer);
    freeBuffer(buffer);
  }
}

/** The browser reads ahead while the consumer processes a chunk. @param {ReadableStreamBYOBReader} reader @param {number} maxBytes */
async function* readIntoOneBuffer(reader, maxBytes) {
  let buffer = new ArrayBuffer(maxBytes);
  try {
    while (true) {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return;
      yield value;
      buffer = value.buffer;
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/**
 * Chunks of up to `maxBytes`. Each is valid only until the next one is requested.
 * @param {Blob} blob @param {number} maxBytes
 */
export function readChunks(blob, maxBytes) {
  if (blob.size <= maxBytes) return readSlices(blob, maxBytes);
  try {
    return readIntoOneBuffer(blob.stream().getReader({ mode: "byob" }), maxBytes);
  } catch {
    return readSlices(blob, maxBytes); // in WebKit, a Blob's stream has no such reader
  }
}
