// Builds the `ctx` of a hook over the functions of `src/hooks/script/functions.rs`.
import * as host from "ase:host";
import { freeze, receiveTasks } from "ase:hooks/tasks";

/** @typedef {import("../types/index.js").AgentHookContext} Context */
/** @typedef {Pick<Context, "agent" | "params" | "lifecycle" | "dryRun">} Facts */

/** A loop that lacks an `await` must pile its calls up here, where the memory limit counts them, not in the agent. */
const MOST_AT_ONCE = 64;

/** Lets a limited number of the calls of one `ctx` run at once, and the others in their order. */
class Turns {
  #running = 0;
  /** @type {((value?: unknown) => void)[]} */
  #waiting = [];
  #next = 0;

  get areTaken() {
    return this.#running === MOST_AT_ONCE;
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  async take(work) {
    if (this.areTaken) await new Promise((resume) => this.#waiting.push(resume));
    else this.#running++;
    try {
      return await work();
    } finally {
      if (this.#next < this.#waiting.length) this.#waiting[this.#next++]();
      else this.#running--;
      if (2 * this.#next > this.#waiting.length) [this.#waiting, this.#next] = [this.#waiting.slice(this.#next), 0];
    }
  }
}

/** @type {Facts} */
let facts;
/** @type {AbortSignal | undefined} */
let interrupt;

/**
 * @param {number} scope Names the call to the host.
 * @param {Facts | null} changedFacts Null if they are those of the call before.
 * @param {string | null} dir The working directory of the job, which a `ctx` keeps when its hook has returned.
 * @param {boolean} isStop Whether the agent's interrupt is over and done with.
 * @returns {Context}
 */
export function createContext(scope, changedFacts, dir, isStop) {
  if (changedFacts) facts = freeze(changedFacts);
  /** @type {AbortSignal | undefined} */
  let signal;
  const turns = new Turns();
  /** @type {Context} */
  const context = {
    agent: facts.agent,
    params: facts.params,
    lifecycle: facts.lifecycle,
    dryRun: facts.dryRun,
    get signal() {
      return signal ??= createSignal(scope, isStop);
    },
    flow(task, key) {
      if (!task?.keys) throw new TypeError("flow: expected a task as the first argument");
      const { Source, Changeset, Target } = task.keys;
      return Object.freeze(host.flow({ id: task.id, keys: { Source, Changeset, Target } }, key, scope));
    },
    log: (level, message) => void host.log(String(level), String(message), scope),
    attachments: (task) => turns.take(async () => (await host.attachments(idOf(task), scope)).map(freeze)),
    plan: (task) => turns.take(() => host.plan(idOf(task), scope)),
    task: (id) => turns.take(async () => receiveTasks(await host.task(idOf(id), scope))[0] ?? null),
    tasks: () => turns.take(async () => receiveTasks(await host.tasks(scope))),
    async update(task, change) {
      // A refusal comes later, when the stack shows the caller only if that awaits it.
      const site = new Error();
      const asGiven = turns.areTaken ? structuredClone(change) : change;
      try {
        return await turns.take(() => host.update(idOf(task), asGiven, scope));
      } catch (error) {
        if (error instanceof Error) error.stack = site.stack?.replace(/.*/, () => String(error));
        throw error;
      }
    },
    async exec(command, args, options) {
      const settings = options ? execSettings(options) : null;
      const words = Array.isArray(args) ? args.map(String) : args;
      return await turns.take(() => host.exec(command, words, settings, dir, scope));
    },
  };
  return Object.freeze(context);
}

/** @param {{ id: string } | string} task */
const idOf = (task) => typeof task === "object" ? task?.id : task;

/** @param {NonNullable<Parameters<Context["exec"]>[2]>} options */
function execSettings({ cwd, env, input }) {
  const variables = Object.entries(env ?? {}).map(([name, value]) => [name, textOrNull(value)]);
  return { cwd, env: Object.fromEntries(variables), input: textOrNull(input) };
}

/** @param {unknown} value */
const textOrNull = (value) => value === undefined || value === null ? null : String(value);

/**
 * The host watches a call only while it runs, so a signal that a hook has kept follows the agent's interrupt.
 * @param {number} scope
 * @param {boolean} isStop
 */
function createSignal(scope, isStop) {
  if (host.isAborted(scope)) return AbortSignal.abort();
  const own = follow(scope);
  return isStop ? own : AbortSignal.any([own, interrupt ??= follow(null)]);
}

/** @param {number | null} scope Null for the agent. */
function follow(scope) {
  const controller = new AbortController();
  void host.aborted(scope).then((aborted) => aborted && controller.abort());
  return controller.signal;
}
