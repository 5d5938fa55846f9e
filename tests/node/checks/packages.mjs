// Packages that hooks use, as installed by npm.
import { Octokit } from "@octokit/rest";
import { $, execa, execaNode, execaSync } from "execa";
import pg from "pg";
import semver from "semver";
import { simpleGit } from "simple-git";
import { WebSocket } from "ws";
import YAML from "yaml";
import { z } from "zod";
import { once } from "node:events";
import { failure, write } from "../harness.mjs";

const { PLAIN, CLOSED, DATABASE_URL } = process.env;
const Task = z.object({ id: z.string().min(2), points: z.coerce.number().int().default(1), owner: z.email().optional() });
const github = new Octokit({ baseUrl: PLAIN, auth: "t", log: { ...console, info() {}, error() {}, debug() {} } });
const repository = { owner: "o", repo: "r" };

const inRepository = (check) => async (folder) => {
  write(folder, { "a.txt": "one\n" });
  const git = simpleGit(folder);
  await git.init().add(".").commit("first");
  return check(git, folder);
};

const connected = (check) => async () => {
  const client = new pg.Client(DATABASE_URL);
  await client.connect();
  return check(client).finally(() => client.end());
};

export default {
  "zod parses": () => Task.parse({ id: "t1", points: "3", more: 1 }),
  "zod refuses": () => z.prettifyError(Task.safeParse({ id: "t", owner: "x" }).error),
  "zod awaits": () => z.string().transform(async (text) => text.length).parseAsync("abc"),
  "zod makes a schema": () => z.toJSONSchema(Task),
  "yaml parses": () => YAML.parse("a: &x [1, {b: ü}]\nc: *x\nd: |\n  text\ne: !!binary YQ=="),
  "yaml edits": () => {
    const document = YAML.parseDocument("# kept\na: 1 # too\n");
    document.setIn(["b", "c"], [true]);
    return String(document);
  },
  "yaml refuses": () => failure(() => YAML.parse("a: [1"), "message"),
  "semver": () => [semver.inc("1.2.3", "preminor", "rc"), semver.maxSatisfying(["1.0.0", "1.4.0", "2.0.0"], "^1"), semver.coerce("v2").version],
  "semver by a deep import": async () => (await import("semver/functions/gt.js")).default("2.0.0", "1.0.0"),
  "execa": async () => (await execa("cat", { input: "a\nb\n", lines: true })).stdout,
  "execa's templates and pipes": async () => (await $`echo ${"a b"}`.pipe`tr a-z A-Z`).stdout,
  "execaSync": () => execaSync("echo", ["a"]).stdout,
  "a failing execa": () => failure(() => execa("sh", ["-c", "echo bad >&2; exit 2"]), "exitCode", "message"),
  "execa with a timeout": () => failure(() => execa("sleep", ["60"], { timeout: 20 }), "timedOut", "signal"),
  "execa of a missing program": () => failure(() => execa("absent-program")),
  "execaNode": async (folder) => (write(folder, { "a.mjs": "process.send({ a: 1 }); console.log(2)" }), execaNode(`${folder}/a.mjs`).then(({ stdout, ipcOutput }) => [stdout, ipcOutput])),
  "simple-git's log": inRepository(async (git) => (await git.log()).all.map(({ message, author_name }) => [message, author_name])),
  "simple-git's status and diff": inRepository(async (git, folder) => {
    write(folder, { "a.txt": "two\n", "b.txt": "" });
    const { modified, not_added, current } = await git.checkoutLocalBranch("work").status();
    return [modified, not_added, current, await git.diff()];
  }),
  "a failing simple-git": inRepository((git) => failure(() => git.checkout("absent"), "message")),
  "Octokit pages": () => github.paginate(github.rest.issues.listForRepo, repository),
  "Octokit writes": async () => (await github.rest.issues.create({ ...repository, title: "ü" })).data,
  "Octokit is told no": () => failure(() => github.rest.repos.get(repository), "status", "message"),
  "Octokit is refused": () => failure(() => github.request(`GET ${CLOSED}/`), "status"),
  "ws": async () => {
    const socket = new WebSocket(PLAIN);
    await once(socket, "open");
    socket.send("a");
    return once(socket, "message").finally(() => socket.close());
  },
  "pg's types": connected(async (client) => (await client.query("select $1::text t, 2::int8 n, $2::jsonb j, $3::bytea b, to_timestamp(0) d, array[1] a", ["ü'", { a: 1 }, Buffer.from("a")])).rows),
  "pg's transactions": connected(async (client) => {
    await client.query("create temp table t (n int); insert into t values (1); commit; begin; delete from t; rollback");
    return (await client.query("select * from t")).rows;
  }),
  "pg's large results": connected(async (client) => (await client.query("select md5(n::text) from generate_series(1, 20000) n")).rows.at(-1)),
  "pg's notifications": connected(async (client) => (await Promise.all([once(client, "notification"), client.query("listen c; notify c, 'hello'")]))[0][0].payload),
  "pg's errors": connected((client) => failure(() => client.query("select * from absent"), "message")),
  "pg with a wrong password": () => failure(() => new pg.Client(String(Object.assign(new URL(DATABASE_URL), { password: "wrong" }))).connect()),
  "pg's pool": () => {
    const pool = new pg.Pool({ connectionString: DATABASE_URL, max: 2 });
    return Promise.all([1, 2, 3].map(async (n) => (await pool.query("select $1::int n", [n])).rows[0].n)).finally(() => pool.end());
  },
};
