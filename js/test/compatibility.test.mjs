// The types compile, and frozen clients still run. See docs/reference/compatibility.md.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const at = (name) => fileURLToPath(new URL(name, import.meta.url));

test("the types mention nothing that was stripped as internal", () => {
  const options = { strict: true, target: ts.ScriptTarget.ESNext, module: ts.ModuleKind.NodeNext };
  const program = ts.createProgram([at("../typescript5.d.ts")], options);
  const ours = program.getSourceFiles().filter((file) => path.resolve(file.fileName).startsWith(at("../dist/")));
  const errors = ours.flatMap((file) => program.getSemanticDiagnostics(file));
  assert.ok(ours.length > 1);
  assert.deepEqual(errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, " ")), []);
});

for (const name of readdirSync(at("../../tests/frozen")).filter((file) => file.endsWith(".mjs"))) {
  test(`the frozen client ${name}`, (t) => {
    const project = mkdtempSync(path.join(tmpdir(), "tenweft-"));
    t.after(() => rmSync(project, { recursive: true }));
    cpSync(at("../../tests/frozen"), project, { recursive: true });
    mkdirSync(path.join(project, "node_modules"));
    symlinkSync(at(".."), path.join(project, "node_modules/tenweft"));
    execFileSync(process.execPath, [name], { cwd: project, timeout: 60_000 });
  });
}
