/** The keys that any route's result may have. */
type RouteResult = { progress?: number; stage?: string; notice?: string; device?: string; model?: unknown };

/** A form's settings, as strings. Python validates them. */
type Values = Record<string, string>;

/** A route's arguments other than its settings. */
type Attachments = Record<string, Uint8Array | string | number | boolean | null | undefined | object>;

/** The props of a figure whose route returns `R`. */
type FigureProps<R extends RouteResult> = { result: R; lab: import("./lab/figure.js").FigureLab<R> };

/** The columns of a `Table` of `Row`. */
type Columns<Row> = import("./components/table.js").Column<Row>[];

/** Plot channels that name keys of the items in `Rows`. Plot's own types accept any string. */
type Encoding<Rows extends unknown[]> = Partial<Record<"x" | "y" | "stroke" | "fill", keyof Rows[number]>>;

/** The URLs of the build's outputs. They are absolute once `readManifest` has read them. */
type Manifest = {
  pyodide: string;
  kernels: string;
  samples: string;
  assets: string;
  modules: Record<string, string>;
  early: string[];
  bytes: number;
};

/** The members of the service worker's global scope that it uses. The full typings conflict with the DOM's. */
type ServiceWorkerScope = {
  registration: ServiceWorkerRegistration;
  clients: { claim(): Promise<void> };
  addEventListener(
    type: "install" | "message" | "activate" | "fetch",
    listener: (event: {
      request: Request;
      waitUntil(work: Promise<unknown>): void;
      respondWith(response: Promise<Response>): void;
    }) => void,
  ): void;
};
declare const RELEASE: { name: string; pages: string[]; files: string[] };
