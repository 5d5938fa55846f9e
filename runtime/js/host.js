// Where the built-in modules hand over to the embedder: output, stray errors, and acts that reach beyond the isolate.
import { core, internals } from "ext:core/mod.js";

/**
 * @typedef {object} Natives Rust functions, made anew for each isolate.
 * @property {(level: string, text: string) => void} print
 * @property {(error: unknown) => void} uncaught
 * @property {(code?: number) => void} exit Terminates the isolate; without a code, as an abort.
 * @property {(waiting: boolean) => void} blocking
 * @property {() => boolean} hasOwnDirectory
 */

/** @type {Natives} */
let natives;

export const host = {
  /** @type {Map<string, string>} The URLs of the embedder's modules, by specifier. */
  provided: new Map(),

  /** @param {number} [code] */
  exit(code) {
    natives.exit(code);
    // V8 acts on a termination request at the next loop edge or call.
    for (;;);
  },

  abort: () => host.exit(undefined),

  /** @param {unknown} error */
  uncaught: (error) => natives.uncaught(error),

  /**
   * Runs something that may block the thread, having said on whose behalf.
   * @template T
   * @param {() => T} wait
   */
  blocking(wait) {
    natives.blocking(true);
    try {
      return wait();
    } finally {
      natives.blocking(false);
    }
  },

  /**
   * Makes a stream of a child process whose events run in the async context of whoever started the child.
   * @param {typeof import("node:net").Socket} Socket
   * @param {object} options
   */
  childSocket(Socket, options) {
    const context = core.getAsyncContext();
    return Object.defineProperty(new Socket(options), "push", {
      configurable: true,
      writable: true,
      /** @param {Parameters<import("node:net").Socket["push"]>} chunk */
      value(...chunk) {
        const outer = core.getAsyncContext();
        core.setAsyncContext(context);
        try {
          return Socket.prototype.push.apply(this, chunk);
        } finally {
          core.setAsyncContext(outer);
        }
      },
    });
  },

  /** @param {string} what */
  requireOwnDirectory(what) {
    if (!natives.hasOwnDirectory()) {
      throw new Error(`${what} is not supported on this system, where it would affect the whole process`);
    }
  },
};

/**
 * @param {Natives} functions
 * @param {[string, string][]} provided
 */
export function connect(functions, provided) {
  natives = functions;
  host.provided = new Map(provided);
}

/** Node's console (deno_web's formats values differently), writing to the embedder's sink. */
export function createConsole() {
  const { Console } = core.loadExtScript("ext:deno_node/internal/console/constructor.mjs");
  let errorLevel = "warning";
  const console = new Console({
    stdout: { write: (/** @type {string} */ text) => natives.print("info", text) },
    stderr: { write: (/** @type {string} */ text) => natives.print(errorLevel, text) },
    ignoreErrors: false,
    colorMode: false,
  });
  // `warn` and `error` share a stream.
  const writeError = console.error;
  /** @param {unknown[]} values */
  console.error = function error(...values) {
    errorLevel = "error";
    try {
      writeError(...values);
    } finally {
      errorLevel = "warning";
    }
  };
  return console;
}

/**
 * Offers a stray error to the listeners on `process`, and reports it unless one takes it.
 * @param {unknown} error
 * @param {() => boolean} offer
 */
function report(error, offer) {
  try {
    if (!offer()) natives.uncaught(error);
  } catch (listenerError) {
    natives.uncaught(listenerError);
  }
}

/** @param {unknown} error What a callback threw. */
export function reportException(error) {
  report(error, () => /** @type {any} */ (globalThis.process)._fatalException(error));
}

// Left to itself, deno_core answers both kinds of stray error by terminating whatever is running.
core.setReportExceptionCallback(reportException);
core.setUnhandledPromiseRejectionHandler((/** @type {Promise<unknown>} */ promise, /** @type {unknown} */ reason) => {
  report(reason, () => {
    let taken = false;
    internals.nodeProcessUnhandledRejectionCallback?.({ promise, reason, preventDefault: () => taken = true });
    return taken;
  });
  return true;
});
