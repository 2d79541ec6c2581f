// Checks the JavaScript's types, and that the client's declarations are those of its source; --write makes them.
// `tsc` itself would also check the excluded files of the viewer, as soon as another one imports them.

import { dirname, relative, resolve } from "node:path";
import ts from "typescript";

function check(project) {
  const { config } = ts.readConfigFile(project, ts.sys.readFile);
  const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, resolve(dirname(project)));
  const program = ts.createProgram(fileNames, options);
  const files = fileNames.map((name) => program.getSourceFile(name));
  const problems = files.flatMap((file) => ts.getPreEmitDiagnostics(program, file));
  const host = { getCanonicalFileName: String, getCurrentDirectory: process.cwd, getNewLine: () => "\n" };
  const complaints = problems.map((problem) => ts.formatDiagnostic(problem, host));
  program.emit(undefined, (name, text) => {
    if (process.argv.includes("--write")) ts.sys.writeFile(name, text);
    if (ts.sys.readFile(name) !== text) complaints.push(`${relative(".", name)} is stale: \`npm run types\`\n`);
  });
  return complaints;
}

const complaints = ["clients/js/tsconfig.json", "tsconfig.json"].flatMap(check);
process.stderr.write(complaints.join(""));
process.exitCode = complaints.length ? 1 : 0;
