// The functions of `src/hooks/script/functions.rs`. `scope` is the number of the call, and tasks come as JSON text.

declare module "ase:host" {
  import type { AgentHookAttachment, AgentHookExec, AgentHookFlow, AgentHookUpdate } from "@rse/ase";

  export function flow(task: { id: string; keys: object }, key: string, scope: number): AgentHookFlow | null;
  export function log(level: string, message: string, scope: number): void;
  export function isAborted(scope: number): boolean;
  export function aborted(scope: number | null): Promise<boolean>;
  export function attachments(id: string, scope: number): Promise<AgentHookAttachment[]>;
  export function plan(id: string, scope: number): Promise<string | null>;
  export function task(id: string, scope: number): Promise<string>;
  export function tasks(scope: number): Promise<string>;
  export function update(id: string, change: AgentHookUpdate, scope: number): Promise<boolean>;
  export function exec(
    command: string, args: readonly string[] | undefined, options: object | null, jobDir: string | null, scope: number
  ): Promise<AgentHookExec>;
}
