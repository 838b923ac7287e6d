#!/usr/bin/env node
// Everything imported here is loaded by `--help` too, so each command loads its implementation with `import()`.
// NestJS needs this before any decorator runs, and the bundler does not keep the order of imports across chunks.
import 'reflect-metadata';
import { Command, CommanderError } from 'commander';
import { demoCommand } from './commands/demo';
import { completeCommand, completionCommand } from './commands/completion';
import { dismissCommand } from './commands/dismiss';
import { doctorCommand } from './commands/doctor';
import { explainCommand } from './commands/explain';
import { historyCommand } from './commands/history';
import { leaksCommand } from './commands/leaks';
import { releaseCommand } from './commands/release';
import { runCommand } from './commands/run';
import { statusCommand } from './commands/status';
import { teardownCommand } from './commands/teardown';
import { COULD_NOT_RUN, exit, fail, onOutputError } from './exit';
import { VERSION } from './version';

const program = new Command('tenure')
  .description('Keeps a multi-tenant Kubernetes cluster consistent while namespaces come and go.')
  .version(VERSION)
  .configureOutput({
    outputError: (text, write) =>
      write(
        `${text
          .trim()
          .replace(/^error:/, 'tenure:')
          .replace(/\n/g, ' ')}\n`,
      ),
  })
  .exitOverride();

for (const command of [
  demoCommand(),
  doctorCommand(),
  explainCommand(),
  teardownCommand(),
  releaseCommand(),
  runCommand(),
  statusCommand(),
  historyCommand(),
  leaksCommand(),
  dismissCommand(),
  completionCommand(),
])
  program.addCommand(command.copyInheritedSettings(program));
program.addCommand(completeCommand(program), { hidden: true });

process.stdout.on('error', onOutputError);
process.on('uncaughtException', fail);
// client-node's dependencies use APIs that Node 24 warns about, and a user can do nothing about that.
process.noDeprecation = true;

// Every command ends by calling `exit()`. If one were left waiting for nothing, Node would exit 0 as if it had succeeded.
process.once('beforeExit', () => fail(new Error('the command stopped before it had finished')));

// The executable's script is CommonJS, which has no top-level `await`.
void program.parseAsync().then(
  () => exit(),
  (error: unknown) => (error instanceof CommanderError ? exit(error.exitCode === 0 ? 0 : COULD_NOT_RUN) : fail(error)),
);
