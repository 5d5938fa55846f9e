// Loads definitions and calls their hooks, for `src/hooks/script`.
import { createContext } from "ase:hooks/context";
import { describe, isObject, rules } from "ase:hooks/results";
import { freeze, receiveTasks } from "ase:hooks/tasks";

/** @typedef {[scope: number, facts: Parameters<typeof createContext>[1], dir: string | null]} Scope */

/** @type {Map<string, Record<string, any>>} The hooks of each definition, by its URL. */
const definitions = new Map();
/** @type {unknown} What the first failed pair of the latest `passes` threw. */
let failure;

/**
 * Runs a definition file.
 * @param {string} url
 * @returns {Promise<{ options: object, hooks: string[] } | { fault: string, key: string[] }>}
 */
export async function load(url) {
  const { default: exported } = await import(url);
  // Compiled CommonJS keeps its default export one level down.
  let definition = exported?.__esModule ? exported.default : exported;
  if (definition === undefined) return { fault: "the file has no default export", key: [] };
  definition = await (typeof definition === "function" ? definition() : definition);
  if (!isObject(definition)) {
    const found = describe(definition);
    return { fault: `the default export must be an object, or a function that returns one; got ${found}`, key: [] };
  }
  const { hooks: given, ...options } = definition;
  const hooks = given ?? {};
  if (!isObject(hooks)) return { fault: `"hooks" must be an object, got ${describe(hooks)}`, key: ["hooks"] };
  for (const [name, hook] of Object.entries(hooks)) {
    const key = ["hooks", name];
    if (typeof hook !== "function") return { fault: `hook "${name}" must be a function, got ${describe(hook)}`, key };
  }
  const lost = findLost(options, new Set());
  if (lost) return { fault: `"${lost.key.join(".")}" cannot be a ${lost.what}`, key: lost.key };
  // A sub-agent's `maxTurns: Infinity` means no limit, but such a number cannot cross to Rust.
  if (Array.isArray(options.agents)) {
    const isEndless = (/** @type {unknown} */ turns) => typeof turns === "number" && !Number.isFinite(turns);
    options.agents = options.agents.map((agent) => (isEndless(agent?.maxTurns) ? { ...agent, maxTurns: null } : agent));
  }
  definitions.set(url, hooks);
  return { options, hooks: Object.keys(hooks) };
}

/**
 * Finds a value among the options that would vanish, or arrive empty, on the way to Rust.
 * @param {unknown} value
 * @param {Set<unknown>} seen
 * @returns {{ key: string[], what: string } | undefined}
 */
function findLost(value, seen) {
  if (typeof value === "function") return { key: [], what: 'function; only the members of "hooks" can' };
  if (value instanceof RegExp) return { key: [], what: "RegExp; write the pattern as a string" };
  if (value instanceof Promise) return { key: [], what: "promise; await it" };
  if (value instanceof Map || value instanceof Set) return { key: [], what: "Map or Set; use an object or an array" };
  if (typeof value !== "object" || value === null || seen.has(value)) return;
  seen.add(value);
  for (const [key, part] of Object.entries(value)) {
    const lost = findLost(part, seen);
    if (lost) return { ...lost, key: [key, ...lost.key] };
  }
}

/**
 * Calls a hook other than `passes`.
 * @param {string} url
 * @param {string} name
 * @param {Scope} scope
 * @param {string} list The tasks: all of `order`, the one of a task's hook, or none.
 * @param {unknown[]} values The arguments between those and `ctx`.
 */
export async function call(url, name, scope, list, values) {
  const tasks = receiveTasks(list);
  const context = createContext(...scope, name === "stop");
  const leading = name === "order" ? [Object.freeze(tasks)] : tasks;
  return rules[name](await definitions.get(url)?.[name](...leading, ...freeze(values), context));
}

/**
 * Asks `passes` about many pairs.
 * @param {string} url
 * @param {Scope} scope
 * @param {string} list A predecessor and its successor in turn.
 * @returns {unknown[]} For each pair the answer, null for none, or the message of an error.
 */
export function passes(url, scope, list) {
  const tasks = receiveTasks(list);
  const context = createContext(...scope, false);
  const hooks = definitions.get(url);
  const answers = [];
  failure = undefined;
  for (let index = 0; index < tasks.length; index += 2) {
    try {
      answers.push(rules.passes(hooks?.passes(tasks[index], tasks[index + 1], context)));
    } catch (error) {
      failure ??= error;
      answers.push(String(error instanceof Error ? error.message : error));
    }
  }
  return answers;
}

/** Lets the runtime find the place of what `passes` caught. */
export function rethrow() {
  throw failure;
}
