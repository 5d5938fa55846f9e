// The types of an agent definition for ase.

/** One value, or a list of them. */
type Many<T> = T | readonly T[]
/** A value, or a promise of it. */
type Awaitable<T> = T | PromiseLike<T>
/** Any string. An editor offers the known ones. */
type Known<T extends string> = T | (string & {})

/** Whether an agent takes tasks by their status or works off the requests attached to them. */
export type AgentType = "phase" | "request"

/** Where a job works: in the project as it is, or in a checkout of the task's source, changeset or target. */
export type AgentWorkdir = "project" | "source" | "changeset" | "changeset-read" | "target"

/**
 * Something that must hold for a job to succeed.
 *
 * - `exit`: the tool ended in time with status 0
 * - `clean`: no line of its output reports an `ERROR:`
 * - `changed`: the plan has changed (requests only)
 * - `verdict`: a verdict was found
 * - `attachment`: the attachment of `attach.expect` is new or has changed
 * - `status`: the tool itself moved the task to `state.phase`
 */
export type AgentCriterion = "exit" | "clean" | "changed" | "verdict" | "attachment" | "status"

/** A lifecycle model: the states that the tasks of a project go through. */
export type AgentLifecycle = Known<"solo" | "team" | "enterprise">

/** A state of a task, in any letter case. */
export type AgentState = Known<
    | "OPEN" | "DRAFTED" | "SHELVED" | "PLANNING" | "PLANNED" | "STALLED" | "IMPLEMENTING" | "IMPLEMENTED"
    | "DECLINED" | "QUALIFYING" | "QUALIFIED" | "DEFERRED" | "INTEGRATING" | "INTEGRATED" | "CLOSED" | "CANCELLED"
>

/** The built-in definitions. Without its mode, a kind stands for its default mode. */
export type AgentBuiltin = `builtin:${
    | "rebooter" | "rebooter-reboot"
    | "condenser" | "condenser-condense"
    | "griller" | "griller-grill"
    | "researcher" | "researcher-phase" | "researcher-request"
    | "estimator" | "estimator-phase" | "estimator-request"
    | "editor" | "editor-edit"
    | "implementer" | "implementer-implement" | "implementer-draft"
    | "qualifier" | "qualifier-judge" | "qualifier-qualify"
    | "integrator" | "integrator-squash" | "integrator-merge" | "integrator-rebase"
}`

/** A parameter of a definition. `--params name=value` sets it; `{param:name}` and `ctx.params` read it. */
export interface AgentParam {
    /** What it is for. Errors quote this. */
    desc?: string
    /** Its value unless one is given. Numbers and booleans become strings. */
    default?: string | number | boolean
    /** Whether an empty value is refused. */
    required?: boolean
    /** The only values that it takes, beside the empty one. */
    allow?: Many<string | number | boolean>
}

/** A further run of the tool in the same job. It has exactly one of `skill`, `text` and `file`. */
export interface AgentFollowup {
    /** The skill to invoke. */
    skill?: string
    /** The arguments of that skill, as a template. */
    args?: string
    /** The prompt, as a template. If it renders blank, the follow-up is skipped. */
    text?: string
    /** A file that holds that template, relative to the definition. */
    file?: string
    /** Whether it starts a conversation (the default) or continues the one before it. */
    session?: "fresh" | "resume"
    /** Templates. If one renders as nothing or as `false`, the follow-up is skipped. */
    when?: Many<string | boolean>
}

/** The states of a phase agent. An unclaimed one has only `incoming`. */
interface StateOptions {
    /** The state of the tasks to take. Required; several need `activity` or `unclaimed`. */
    incoming?: Many<AgentState>
    /** The state of a task while its job runs. By default it stays in the incoming state. */
    activity?: AgentState
    /** The state after a success, or `previous` for the one that it came from. By default the first incoming state. */
    success?: AgentState | "previous"
    /** The state after a failure, or `previous` for the one that it came from. By default the first incoming state. */
    failure?: AgentState | "previous"
    /** The state that shows the phase as done when the tool itself moves the task there. By default `success`. */
    phase?: AgentState
    /** The first state in which a task no longer holds up its successors. By default `phase`. */
    passed?: AgentState
    /** The state after a success with a verdict, as in `APPROVE=QUALIFIED`. */
    verdict?: Many<string>
}

/** The tags that an agent looks for and leaves. */
interface TagOptions {
    /** The agent's tag, by default `ase-agent-<name>`. A task that has it is not taken again. */
    name?: string
    /** The tag after a success: the agent's tag (the default), that tag with `:<value>`, or `none`. */
    success?: Known<"none">
    /** The tag after a failure: the agent's tag (the default), that tag with `:<value>`, or `none`. */
    failure?: Known<"none">
    /** Take only tasks that have all these tags. One without a value matches any value. */
    require?: Many<string>
    /** Take no task that has one of these tags. One without a value matches any value. */
    exclude?: Many<string>
    /** Leave a failed task untagged, and try it again after a delay that grows from a minute to an hour. */
    retry?: boolean
}

/** Who tasks are assigned to. */
interface AssignOptions {
    /** The assignee that the agent acts as. By default its name. */
    name?: string
    /** Take only tasks that are assigned to the agent, and no unassigned ones. */
    required?: boolean
    /** Who gets the task after a success. By default `none`, and for requests `previous`. */
    success?: Known<"none" | "previous">
    /** Who gets the task after a failure. By default `none`, and for requests `previous`. */
    failure?: Known<"none" | "previous">
}

/** The requests of a request agent. */
interface RequestOptions {
    /** The name of the requests to work off. By default the agent's name. */
    name?: string
    /** What the log calls a task whose request is done. By default `processed`. */
    done?: string
}

/** What the tool is asked to do. Exactly one of `skill`, `text` and `file` is needed. */
interface PromptOptions {
    /** The skill to invoke, as `skill` or `plugin:skill`. It can be one of the definition's own `skills`. */
    skill?: string
    /** The arguments of that skill, as a template. By default `{id}`, and for requests `{id}: {prompt}`. */
    args?: string
    /** The prompt itself, as a template with placeholders such as `{id}`, `{title}` and `{param:name}`. */
    text?: string
    /** A file that holds that template, relative to the definition. */
    file?: string
}

/** What comes before the prompt. */
interface PrepareOptions {
    /** Shell commands to run in the working directory. If one fails, the job fails. */
    run?: Many<string>
}

/** When a job has succeeded. */
interface SuccessOptions {
    /** All must hold. By default `exit` and `clean`, and for requests `clean` and `changed`. */
    criterion?: Many<AgentCriterion>
    /** Regular expressions, as strings. Each must match some line of the output. */
    match?: Many<string>
}

/** How the tool gives a verdict. */
interface VerdictOptions {
    /** The text in the output that comes before the verdict, an upper-case word. */
    label?: string
    /** The words that count as a verdict. By default those of `state.verdict`, else any. */
    allow?: Many<string>
}

/** The attachments that an agent looks for and leaves. */
interface AttachOptions {
    /** Keep the tool's output in the task, as an attachment of this kind. */
    output?: string
    /** The attachment that the criterion `attachment` looks for, as `kind` or `mime;kind`. */
    expect?: string
    /** Take no task that has such an attachment, given as `kind` or `mime;kind`. */
    skip?: string
    /** Keep the diff of the work as an attachment of this kind. Needs the workdir `changeset` or `target`. */
    changeset?: string
}

/** What comes after the tool. */
interface FinishOptions {
    /** Commit the work to a branch changeset and publish it. Needs the workdir `changeset`. */
    commit?: boolean
    /** A shell command to run after a success. If it fails, the job fails. */
    success?: string
    /** A shell command to run after a failure. */
    failure?: string
}

/** The options of a group under their flat keys, such as `state-incoming`. They keep their comments. */
type Flat<Group extends string, Options> = { [Key in keyof Options as `${Group}-${Key & string}`]: Options[Key] }

/** All that decides what an agent does. `Param` names the parameters that hooks can read. */
export interface AgentDefinition<Param extends string = string>
    extends Flat<"state", StateOptions>, Flat<"tag", TagOptions>, Flat<"assign", AssignOptions>,
        Flat<"request", RequestOptions>, Flat<"prompt", PromptOptions>, Flat<"prepare", PrepareOptions>,
        Flat<"success", SuccessOptions>, Flat<"verdict", VerdictOptions>, Flat<"attach", AttachOptions>,
        Flat<"finish", FinishOptions> {
    /** The definition to extend: a file, relative to this one, or a built-in one. */
    definition?: Known<AgentBuiltin>
    /** One line for task boards, of at most 80 characters. */
    title?: string
    /** A few lines for task boards, of at most 600 characters. */
    description?: string
    /** Whether the agent takes tasks by their status (the default) or works off requests. */
    type?: AgentType
    /** Where a job works. By default `project`. */
    workdir?: AgentWorkdir
    /** The models that the agent may run under. By default each that has all its states. */
    lifecycle?: Many<AgentLifecycle>
    /** Run one job at a time, whatever `--parallel` says. */
    serial?: boolean
    /** Work on tasks without claiming them, and change only their tag. */
    unclaimed?: boolean
    /** The tool's model, or one for each `Effort`, as in `XS=small,*=large`. */
    model?: string
    /** The agent's own parameters. A plain value declares just the default. */
    params?: { readonly [name: string]: AgentParam | string | number | boolean }
    /** The states that tasks are taken from and moved to. */
    state?: StateOptions
    /** The tags that the agent looks for and leaves. */
    tag?: TagOptions
    /** Who tasks are assigned to. */
    assign?: AssignOptions
    /** The requests that a request agent works off. */
    request?: RequestOptions
    /** What the tool is asked to do. */
    prompt?: PromptOptions
    /** Further prompts to run after the main one. They replace those of the base definition. */
    followup?: Many<AgentFollowup>
    /** What comes before the prompt. */
    prepare?: PrepareOptions
    /** When a job has succeeded. */
    success?: SuccessOptions
    /** How the tool gives a verdict. */
    verdict?: VerdictOptions
    /** The attachments that the agent looks for and leaves. */
    attach?: AttachOptions
    /** What comes after the tool. */
    finish?: FinishOptions
    /** Sub-agents that the tool can delegate to. They merge by name with those of the base definition. */
    agents?: readonly SubagentDefinition[]
    /** Skills that the tool can use. They merge by name with those of the base definition. */
    skills?: readonly SkillSpec[]
    /** Functions that steer the agent. Each replaces the base definition's hook of the same name. */
    hooks?: AgentHooks<Param>
}

/** The default export of a definition file. */
export type AgentDefinitionExport = AgentDefinition | (() => Awaitable<AgentDefinition>)

/** A definition whose hooks know its parameters. One that has a base can also inherit parameters. */
interface InferredDefinition<Param extends string, Base extends string>
    extends Omit<AgentDefinition<[Base] extends [never] ? Param : Known<Param>>, "definition" | "params"> {
    /** The definition to extend: a file, relative to this one, or a built-in one. */
    definition?: Base | (Base & AgentBuiltin)
    /** The agent's own parameters. A plain value declares just the default. */
    params?: { readonly [Name in Param]: AgentParam | string | number | boolean }
}

/** Returns its argument, and lets the editor infer the names of `ctx.params`. `ase` provides it: install nothing. */
export function defineAgent<Param extends string = never, Base extends Known<AgentBuiltin> = never>(
    definition: InferredDefinition<Param, Base>
): AgentDefinition

/** An agent that the tool's main agent can delegate to. */
export interface SubagentDefinition {
    /** Unique among the sub-agents. */
    name: string
    /** Tells the model when to pick it. */
    whenToUse?: string
    /** A shorter text for the same, which is preferred. */
    whenToUseLean?: string
    /** Its instructions. They are no template. */
    systemPrompt?: string
    /** The only tools that it may use, delegation included. Unset or `["*"]` means all. */
    allowTools?: readonly string[]
    /** The tools that it may not use, even if they are allowed. */
    denyTools?: readonly string[]
    /** The skills that it starts with. */
    skills?: readonly SkillSpec[]
    /** Whether it always runs in the background. */
    background?: boolean
    /** Gives it a Git worktree of its own. */
    isolation?: "worktree"
    /** Its model: a name, or an object with the name as its `id`. By default the caller's. */
    model?: string | object
    /** Its thinking level. By default the caller's. */
    thinking?: Known<"low" | "medium" | "high">
    /** The most turns that it may take. A number that is not positive is ignored. */
    maxTurns?: number
    /** Its long-term memory: a scope, or an object with that as its `scope`. */
    memory?: Known<"user" | "project" | "local"> | object | boolean
    /** Whether it can save memories. With `false`, it is told that it cannot. */
    memoryPersistenceCapable?: boolean
    /** The name of the sub-agent that watches it. */
    observer?: string
    /** Added to each report that the observer gets. */
    observerMessage?: string
}

/** A skill that needs no plugin. */
export interface SkillSpec {
    /** Unique among the skills. `prompt.skill` can name it. */
    name: string
    /** Tells the model when to use it. */
    description: string
    /** Its instructions. They are no template. */
    content: string
    /** Permission rules, such as `Bash(git:*)`, for what may run without asking once it is active. */
    allowedTools?: readonly string[]
    /** Permission rules for what is refused once it is active. */
    disallowedTools?: readonly string[]
    /** The files that come with it. */
    files?: readonly {
        /** Relative to the skill's folder, which it must not leave. */
        path: string
        /** The text of the file. */
        content: string
    }[]
    /** What `${SKILL_ROOT}` and `${CLAUDE_PLUGIN_ROOT}` stand for. By default the folder that it is written to. */
    baseDir?: string
}

/** A task, without its plan and attachments. Like all that a hook is given, it is frozen. */
export interface AgentHookTask {
    /** Its identity. */
    readonly id: string
    /** The title from its plan, or empty. */
    readonly title: string
    /** Its status, adapted to the project's lifecycle model. */
    readonly status: AgentState
    /** Its front matter. A list is joined with commas. */
    readonly keys: Readonly<Record<string, string>>
    /** Its tags, each `name` or `name:value`. */
    readonly tags: readonly string[]
}

/** Where a task's work starts, is kept, or goes. */
export interface AgentHookFlow {
    /** What holds the work. */
    readonly type: Known<"worktree" | "branch" | "attachment">
    /** The name of the branch or attachment, else empty. */
    readonly name: string
}

/** An attachment of a task. */
export interface AgentHookAttachment {
    /** Its MIME type with all parameters, such as `text/plain; charset=utf-8; kind="notes"`. */
    readonly type: string
    /** Its description, or empty. */
    readonly desc: string
    /** Its content, unless that is in a file of its own. */
    readonly data?: string
}

/** How important a line of the log is. */
export type AgentHookLevel = "error" | "warning" | "info"

/** What came of `ctx.exec`. Each output has lost one final line break. */
export interface AgentHookExec {
    /** The exit status, or -1 if the program is missing, was killed, timed out or was cancelled. */
    readonly code: number
    /** The standard output. */
    readonly stdout: string
    /** The standard error output. If that is empty and `code` is -1, the reason. */
    readonly stderr: string
}

/** An attachment for `ctx.update` to add. */
export interface AgentHookAttach {
    /** The word that tells it from other attachments. */
    readonly kind: string
    /** Its MIME type, without parameters. By default `text/plain`. */
    readonly mime?: string
    /** Its description. By default it names the agent. */
    readonly desc?: string
    /** Its content. */
    readonly data: string
    /** With `false`, the attachments of the same kind and MIME type stay. */
    readonly replace?: boolean
}

/** A change of a task, which is saved in one step. */
export interface AgentHookUpdate {
    /** Keys to set, or with `null` to remove. Not `Status`, `Assignee`, `Tags` or `Modified`. */
    keys?: Readonly<Record<string, string | null>>
    /** Changes of the tags, but not of the agent's own. */
    tags?: {
        /** Each `name` or `name:value` replaces the tags of that name. */
        add?: readonly string[]
        /** A `name` removes that tag with any value, and `name:value` exactly that one. */
        remove?: readonly string[]
    }
    /** Attachments to add. */
    attach?: readonly AgentHookAttach[]
}

/** What a hook can know and do. */
export interface AgentHookContext<Param extends string = string> {
    /** Who the agent is. */
    readonly agent: {
        /** Its name in logs. */
        readonly name: string
        /** The built-in kind, the kind of its definition file, or `adhoc`. */
        readonly kind: string
        /** The mode of a built-in kind, else the assignee that it acts as. */
        readonly mode: string
        /** The tag that it marks tasks with. */
        readonly tag: string
    }
    /** The value of each declared parameter. One that has none is empty. */
    readonly params: Readonly<Record<Param, string>>
    /** The project's lifecycle model. */
    readonly lifecycle: {
        /** Its name. */
        readonly name: AgentLifecycle
        /** Its states, in order. */
        readonly states: readonly AgentState[]
    }
    /** Aborted when the agent is interrupted, or the hook's stage has run out of time. */
    readonly signal: AbortSignal
    /** True under `--dry-run` and `try`. No task is changed then; skip any other effect yourself. */
    readonly dryRun: boolean
    /** A flow value of the task, or the project's default for it. `null` if it is invalid. */
    flow(task: AgentHookTask, key: "Source" | "Changeset" | "Target"): AgentHookFlow | null
    /** Writes to the processing log of the job, or outside a job to the agent's log. */
    log(level: AgentHookLevel, message: string): void
    /** The attachments of a task. A missing task has none. */
    attachments(task: AgentHookTask | string): Promise<AgentHookAttachment[]>
    /** The plan of a task, as Markdown. `null` if there is no such task. */
    plan(task: AgentHookTask | string): Promise<string | null>
    /** A task as it is now. `null` if there is no such task. */
    task(id: string): Promise<AgentHookTask | null>
    /** All tasks, in natural order. */
    tasks(): Promise<AgentHookTask[]>
    /** Changes a task in one conditional save. `false` if there is no such task. */
    update(task: AgentHookTask | string, change: AgentHookUpdate): Promise<boolean>
    /** Runs a program without a shell, until it ends, `--hook-timeout` passes or `signal` is aborted. */
    exec(command: string, args?: readonly string[], options?: {
        /** By default the job's working directory, or outside a job the current directory. */
        cwd?: string
        /** Variables to add to the environment. */
        env?: Readonly<Record<string, string | undefined>>
        /** The standard input. */
        input?: string
    }): Promise<AgentHookExec>
}

/** Where a job works. What does not apply is empty. */
export interface AgentHookJob {
    /** The working directory. */
    readonly dir: string
    /** Further directories that the tool may use. */
    readonly dirs: readonly string[]
    /** The temporary worktree of a `branch:` source. */
    readonly sourceDir: string
    /** The name of the worktree that holds the changeset. */
    readonly changesetWorktree: string
    /** The prompt of the request, as it was written. */
    readonly request: string
}

/** A rendered prompt. Tell the two forms apart with `"text" in prompt`. */
export type AgentHookPrompt = {
    /** The skill to invoke. */
    readonly skill: string
    /** Its arguments, or empty. */
    readonly args: string
} | {
    /** The prompt itself. */
    readonly text: string
}

/** What came of running the tool. */
export interface AgentHookResult {
    /** Whether it exited with status 0, in time and without an interrupt. */
    readonly ok: boolean
    /** The lines of its answer. */
    readonly output: readonly string[]
    /** The verdict in upper case, or empty. */
    readonly verdict: string
}

/** How a job went. */
export interface AgentHookOutcome {
    /** Whether all criteria are met. */
    readonly success: boolean
    /** Why the others are not. */
    readonly reasons: readonly string[]
    /** What came of running the tool. */
    readonly result: AgentHookResult
}

/** The answer of `settle`. What it leaves out stays as configured. */
export interface AgentHookSettlement {
    /** The state to move the task to. Only for an agent that claims tasks by their status. */
    readonly state?: AgentState
    /** The lower-case value of the agent's tag, or `null` to remove the tag. Not for requests. */
    readonly tag?: string | null
    /** Who gets the task. Not for an unclaimed agent. */
    readonly assignee?: Known<"none" | "previous">
}

/** The hooks, in the order in which they run. Only an error in `start` ends the agent. */
export interface AgentHooks<Param extends string = string> {
    /** Sets the agent up. An error refuses the start. */
    start?(ctx: AgentHookContext<Param>): unknown
    /** Returns the tasks, or their ids, in the order in which to claim them. Omitted ones are not claimed this time. */
    order?(tasks: readonly AgentHookTask[], ctx: AgentHookContext<Param>): Awaitable<readonly (AgentHookTask | string)[]>
    /** Whether a predecessor no longer holds up its successor. `undefined` leaves it to the states. Never async. */
    passes?(predecessor: AgentHookTask, successor: AgentHookTask, ctx: AgentHookContext<Param>): boolean | void
    /** `true` claims the task now, `false` skips it without a word, and a string says what it waits for. */
    ready?(task: AgentHookTask, ctx: AgentHookContext<Param>): Awaitable<boolean | string>
    /** Prepares the working directory, after `prepare.run`. An error fails the job. */
    prepare?(task: AgentHookTask, job: AgentHookJob, ctx: AgentHookContext<Param>): unknown
    /** Replaces the rendered prompt, or keeps it with `undefined`. A string is the text of a prompt. */
    prompt?(
        task: AgentHookTask, prompt: AgentHookPrompt, job: AgentHookJob, ctx: AgentHookContext<Param>
    ): Awaitable<AgentHookPrompt | Record<"skill", string> | string | void>
    /** Replaces the model, or keeps it with `undefined`. Empty stands for the tool's default. */
    model?(task: AgentHookTask, model: string, job: AgentHookJob, ctx: AgentHookContext<Param>): Awaitable<string | void>
    /** Replaces the verdict of a tool that succeeded, or keeps it with `undefined`. Empty stands for no verdict. */
    verdict?(task: AgentHookTask, result: AgentHookResult, ctx: AgentHookContext<Param>): Awaitable<string | void>
    /** A further criterion: `true` if it is met, else `false` or the reason. */
    success?(task: AgentHookTask, result: AgentHookResult, ctx: AgentHookContext<Param>): Awaitable<boolean | string>
    /** Overrides parts of the configured settling, or keeps it with `undefined`. */
    settle?(
        task: AgentHookTask, outcome: AgentHookOutcome, ctx: AgentHookContext<Param>
    ): Awaitable<AgentHookSettlement | void>
    /** Finishes a job in its working directory, before `finish.success` or `finish.failure`. An error fails the job. */
    finish?(task: AgentHookTask, outcome: AgentHookOutcome, job: AgentHookJob, ctx: AgentHookContext<Param>): unknown
    /** Tears the agent down. */
    stop?(ctx: AgentHookContext<Param>): unknown
}

// Without this, a declaration file exports its helper types too.
export {}
