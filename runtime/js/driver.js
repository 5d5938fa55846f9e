// The script's half of a call, in both directions. The other half is `src/isolate`.

/**
 * @param {Record<string, Function>} natives The functions of `natives.rs`.
 * @param {[arity: number, isAsync: boolean][]} signatures Those of the host functions.
 */
export function createDriver(natives, signatures) {
  const LONGEST_TEXT = 1 << 16;
  const MOST_CAUSES = 4;

  /** @type {Map<string, object>} A module that is here is called without waiting for a turn of the event loop. */
  const modules = new Map();
  /** @type {Map<number, (answer: [boolean, unknown]) => void>} */
  const waiting = new Map();
  let tickets = 0;

  /**
   * Makes a call or reads an export, and hands the outcome to Rust.
   * @param {[id: number, specifier: string, path: string, wantsResult: boolean]} head
   * @param {unknown[] | null | undefined} values The arguments; `null` for none, and `undefined` to only read.
   */
  async function run([id, specifier, path, wantsResult], values) {
    try {
      if (!modules.has(specifier)) modules.set(specifier, await import(specifier));
      let holder;
      /** @type {any} */
      let value = modules.get(specifier);
      for (const key of path ? path.split(".") : []) value = (holder = value)?.[key];
      if (values !== undefined) {
        if (typeof value !== "function") return natives.missing(id, path);
        value = Reflect.apply(value, holder, adopt(values) ?? []);
      }
      value = await value;
      natives.resolve(id, wantsResult ? value : null);
    } catch (error) {
      natives.reject(id, describe(error), error);
    }
  }

  /**
   * serde_v8 makes objects without a prototype, which scripts do not expect.
   * @template T
   * @param {T} value
   */
  function adopt(value) {
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) adopt(value[index]);
    } else if (typeof value === "object" && value !== null && Object.getPrototypeOf(value) === null) {
      for (const key in value) adopt(value[key]);
      Object.setPrototypeOf(value, Object.prototype);
    }
    return value;
  }

  /**
   * @param {unknown} error Anything can be thrown, also a value that throws when it is looked at.
   * @returns {{ name?: string, message: string, stack?: string }}
   */
  function describe(error) {
    /** @type {(value: unknown) => value is Error & { code?: string }} */
    const isError = (value) => value instanceof Error || Error.isError?.(value);
    /** @param {unknown} value */
    const text = (value) => {
      if (isError(value)) return String(value.message || (value.code ?? ""));
      return typeof value === "string" ? value : process.getBuiltinModule("node:util").inspect(value);
    };
    try {
      let message = text(error);
      if (!isError(error)) return { message: message.slice(0, LONGEST_TEXT) };
      /** @type {unknown} */
      let cause = error;
      for (let count = 0; count < MOST_CAUSES && isError(cause) && (cause = cause.cause) !== undefined; count++) {
        if (!message.includes(text(cause))) message += `: ${text(cause)}`;
      }
      const stack = String(error.stack).slice(-LONGEST_TEXT);
      return { name: String(error.name).slice(0, LONGEST_TEXT), message: message.slice(0, LONGEST_TEXT), stack };
    } catch {
      return { message: "a value that cannot be read" };
    }
  }

  /** @param {[succeeded: boolean, value: any]} answer */
  function unwrap([succeeded, value]) {
    if (!succeeded) throw new Error(value);
    return adopt(value);
  }

  const functions = signatures.map(([arity, isAsync], index) => {
    /** @type {(values: unknown[], ticket?: number) => any} */
    const invoke = (values, ticket) => natives.invoke(index, Object.assign(values, { length: arity }), ticket);
    if (!isAsync) return (/** @type {unknown[]} */ ...values) => unwrap(invoke(values));
    return async (/** @type {unknown[]} */ ...values) => {
      const ticket = tickets++;
      // An answer at once is a refusal of the arguments.
      return unwrap(invoke(values, ticket) ?? await new Promise((resolve) => waiting.set(ticket, resolve)));
    };
  });

  /**
   * @param {number} ticket
   * @param {[boolean, unknown]} outcome
   */
  function answer(ticket, outcome) {
    waiting.get(ticket)?.(outcome);
    waiting.delete(ticket);
  }

  /** @param {unknown} error */
  const uncaught = (error) => natives.uncaught(describe(error), error);

  return { run, answer, functions, uncaught };
}
