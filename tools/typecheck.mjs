// `node tools/typecheck.mjs PROJECT_ROOT` checks one project's files with the settings of the root tsconfig.json.
import { join } from 'node:path';
import ts from 'typescript';
import { fail, root } from './steps.mjs';

const project = join(root, process.argv[2], '/');
const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile);
const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, root);
const files = fileNames.filter((file) => file.startsWith(project));
if (files.length === 0) fail(`tsconfig.json includes no file of ${project}`);

const program = ts.createProgram(files, options);
const errors = files.flatMap((file) => ts.getPreEmitDiagnostics(program, program.getSourceFile(file)));
if (errors.length > 0) fail(ts.formatDiagnostics(errors, ts.createCompilerHost(options)));
