// Loads definitions and calls their hooks, for `src/hooks/script`.
import { createContext } from "ase:hooks/context";
import { describe, isObject, rules } from "ase:hooks/results";
import { freeze, receiveTasks } from "ase:hooks/tasks";

/** @typedef {[scope: number, facts: Parameters<typeof createContext>[1], dir: string | null]} Scope */

/** Each fault costs a copy, and more would bury the first. */
const MAX_FAULTS = 100;

/** @type {Map<string, Record<string, any>>} The hooks of each definition, by its URL. */
const definitions = new Map();
/** @type {unknown} What the first failed pair of the latest `passes` threw. */
let failure;

/** @typedef {{ fault: string, key: string[] }} Fault */

/**
 * Runs a definition file. A value that is at fault is left out, so that the others can still be checked.
 * @param {string} url
 * @returns {Promise<{ options: object, hooks: string[], faults: Fault[] } | Fault>}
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
  let { hooks: given, ...options } = definition;
  const hooks = given ?? {};
  if (!isObject(hooks)) return { fault: `"hooks" must be an object, got ${describe(hooks)}`, key: ["hooks"] };
  /** @type {Fault[]} */
  const faults = [];
  for (const [name, hook] of Object.entries(hooks)) {
    if (typeof hook === "function") continue;
    faults.push({ fault: `hook "${name}" must be a function, got ${describe(hook)}`, key: ["hooks", name] });
  }
  for (const { key, what } of findLost(options, [], new Set())) {
    if (faults.push({ fault: `"${key.join(".")}" cannot be a ${what}`, key }) > MAX_FAULTS) return faults[0];
    options = without(options, key);
  }
  // A sub-agent's `maxTurns: Infinity` means no limit, but such a number cannot cross to Rust.
  if (Array.isArray(options.agents)) {
    const isEndless = (/** @type {unknown} */ turns) => typeof turns === "number" && !Number.isFinite(turns);
    options.agents = options.agents.map((agent) => (isEndless(agent?.maxTurns) ? { ...agent, maxTurns: null } : agent));
  }
  definitions.set(url, hooks);
  return { options, hooks: Object.keys(hooks), faults };
}

/**
 * Fails if the file, which a new isolate reads from disk again, has lost hooks that the agent counts on.
 * @param {string} url
 * @param {string[]} names
 */
export function requireHooks(url, names) {
  const lost = names.find((name) => typeof definitions.get(url)?.[name] !== "function");
  if (lost) throw new Error(`the definition has changed and is invalid or lacks the hook "${lost}"`);
}

/**
 * Finds the values among the options that would vanish, or arrive empty, on the way to Rust.
 * @param {unknown} value
 * @param {string[]} key
 * @param {Set<unknown>} seen
 * @returns {Generator<{ key: string[], what: string }>}
 */
function* findLost(value, key, seen) {
  if (typeof value === "function") yield { key, what: 'function; only the members of "hooks" can' };
  else if (value instanceof RegExp) yield { key, what: "RegExp; write the pattern as a string" };
  else if (value instanceof Promise) yield { key, what: "promise; await it" };
  else if (value instanceof Map || value instanceof Set) yield { key, what: "Map or Set; use an object or an array" };
  else if (typeof value === "object" && value !== null && !seen.has(value)) {
    seen.add(value);
    for (const [name, part] of Object.entries(value)) yield* findLost(part, [...key, name], seen);
  }
}

/**
 * A copy that lacks the value at a key. An item of a list is blanked, so that the later ones keep their places.
 * @param {any} value
 * @param {string[]} key
 * @returns {any}
 */
function without(value, [name, ...rest]) {
  const copy = Array.isArray(value) ? [...value] : { ...value };
  if (rest.length > 0) copy[name] = without(value[name], rest);
  else if (Array.isArray(value)) copy[name] = "";
  else delete copy[name];
  return copy;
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
