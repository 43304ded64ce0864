// Drives the site in an iframe, in any browser. `tour.py` sends the commands and receives their results.
const POLL_INTERVAL_MS = 10;
const STATUS_KEYS = ["progress", "stage", "device", "notice"];
const [WIDE_PX, NARROW_PX] = [1400, 360];

let frame;
let deadline;
let scriptErrors = [];

const getPageState = () => frame.contentDocument?.body?.dataset.state;
const isIdle = () => ["ready", "error"].includes(getPageState());
const getTexts = (selector, parent = frame.contentDocument) =>
  [...parent.querySelectorAll(selector)].map((element) => element.textContent);

async function waitUntil(predicate, description) {
  while (!(await predicate())) {
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${description} (${getPageState()})`);
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  }
}

function selectFile(input, { name, hex }) {
  const { DataTransfer, File } = frame.contentWindow;
  const transfer = new DataTransfer();
  transfer.items.add(new File([Uint8Array.fromHex(hex)], name));
  input.files = transfer.files;
}

const commands = {
  /** Load `url` in a new frame and wait for Python. Returns the final URL and the IDs of the labs. */
  async openPage({ url }) {
    frame?.remove();
    frame = Object.assign(document.createElement("iframe"), { src: url, width: WIDE_PX, height: 800 });
    let isLoaded = false;
    frame.addEventListener("load", () => {
      isLoaded = true;
    });
    document.body.append(frame);
    await waitUntil(() => isLoaded, `${url} to load`);
    if (!getPageState()) throw new Error(`${url} is not a page of the site`);
    frame.contentWindow.addEventListener("error", ({ message }) => scriptErrors.push(message));
    frame.contentWindow.addEventListener("unhandledrejection", ({ reason }) =>
      scriptErrors.push(`${reason}`),
    );
    await waitUntil(isIdle, "Python to start");
    if (getPageState() === "error") throw new Error(getTexts("#runtime-text, [role=alert]").join(" "));
    const labIds = [...frame.contentDocument.querySelectorAll("[data-route]")].map(({ id }) => id);
    return { url: frame.contentWindow.location.href, labIds };
  },

  /**
   * Submit a lab's form, or click its `preset`. Without `runToEnd`, cancel at the first drawable result.
   * Returns the last result's model file in hexadecimal, if it has one.
   */
  async runLab({ labId, settings = {}, file, preset, runToEnd }) {
    const lab = frame.contentDocument.getElementById(labId);
    const engine = frame.contentWindow.crtlab;
    let lastResult;
    engine.stream = async function* (route, ...rest) {
      for await (const result of Object.getPrototypeOf(engine).stream.call(engine, route, ...rest)) {
        const isDrawable = Object.keys(result).some((key) => !STATUS_KEYS.includes(key));
        if (isDrawable && route === lab.dataset.route) lastResult = result;
        yield result;
      }
    };
    const form = lab.querySelector("form");
    const runButton = lab.querySelector("[data-action=run]"); // a form of filters does not run on submission
    for (const [name, value] of Object.entries(settings)) form.elements[name].value = value;
    if (file) selectFile(lab.querySelector("[type=file]"), file);
    if (preset) [...lab.querySelectorAll("button")].find((button) => button.textContent === preset).click();
    else if (runButton) runButton.click();
    else form.requestSubmit();
    await waitUntil(() => lastResult || isIdle(), `a result from #${labId}`);
    if (!runToEnd) lab.querySelector("[data-action=stop]")?.click();
    await waitUntil(isIdle, `#${labId} to finish`);
    const alert = getTexts("[role=alert]", lab).join("");
    if (alert || !lastResult) throw new Error(`#${labId}: ${alert || "its route gave no result"}`);
    return lastResult.model?.toHex();
  },

  /** The value at `key` in the last result of `route`, for a `Blob` of `text` repeated `count` times. */
  async callWithBlob({ route, text, count, key }) {
    const { Blob, crtlab } = frame.contentWindow;
    const result = await crtlab.call(route, {}, { file: new Blob([text.repeat(count)]) });
    return result[key];
  },

  getTexts: ({ selector }) => getTexts(selector),

  /** The pixels by which the page overflows a phone's width. */
  measureOverflow() {
    frame.width = NARROW_PX;
    frame.getBoundingClientRect(); // forces layout
    const { scrollWidth, clientWidth } = frame.contentDocument.documentElement;
    frame.width = WIDE_PX;
    return scrollWidth - clientWidth;
  },

  async clearCacheStorage() {
    for (const name of await caches.keys()) await caches.delete(name);
  },

  /** Wait until an active service worker can serve `url`. It caches all pages at once, after the files. */
  waitUntilCached: ({ url }) =>
    waitUntil(async () => {
      const registration = await navigator.serviceWorker.getRegistration(url);
      return registration?.active?.state === "activated" && caches.match(url);
    }, `${url} to be cached`),
};

// Long polling: each request carries the previous command's reply, and its response is the next command.
let reply = {};
while (true) {
  const response = await fetch("command", { method: "POST", body: JSON.stringify(reply) });
  const { name, parameters, timeoutSeconds } = await response.json();
  deadline = Date.now() + 1000 * timeoutSeconds;
  try {
    reply = { value: await commands[name](parameters), errors: scriptErrors };
  } catch (error) {
    reply = { errors: [...scriptErrors, `${error}`] };
  }
  scriptErrors = [];
}
