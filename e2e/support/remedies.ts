import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '@tenure/sandbox';
import { command } from '@tenure/text';
import { BUNDLE, run } from './cli';
import type { Sandbox } from './sandbox';
import { uniqueName } from './waiting';

const WORD = String.raw`(?:\$'(?:\\.|[^'\\])*'|'[^']*'|\\.|[^\s'\\])+`;
/** A command follows a colon, and runs to the end of the remedy or of its sentence. */
const COMMAND = new RegExp(String.raw`: ((?:kubectl|tenure|temporal)(?: ${WORD}?)+?)(?=\.?$|\. [A-Z])`, 'g');

export const commandsIn = (remedy: string) => [...remedy.matchAll(COMMAND)].map(([, line]) => line);

/**
 * Runs one line in bash, as someone who pastes it would. By default that is the administrator. With `answer`, it runs on
 * a terminal at which that is typed.
 */
export async function paste(sandbox: Sandbox, line: string, env: NodeJS.ProcessEnv = {}, answer?: string) {
  const bin = sandbox.cluster.scratch.path(uniqueName('bin'));
  const programs = {
    kubectl: [await findProgram('kubectl')],
    temporal: [await findProgram('temporal')],
    tenure: [process.execPath, BUNDLE],
  };
  mkdirSync(bin);
  for (const [name, words] of Object.entries(programs))
    writeFileSync(join(bin, name), `#!/bin/sh\nexec ${command(...words)} "$@"\n`, { mode: 0o755 });
  const base = {
    PATH: `${bin}:${process.env.PATH}`,
    KUBECONFIG: sandbox.kubeconfig,
    HOME: sandbox.cluster.scratch.dir,
  };
  if (answer === undefined) return run('bash', ['-c', line], { env: { ...base, ...env } });
  return run('script', ['-qec', line, '/dev/null'], { env: { ...base, SHELL: 'bash', ...env }, stdin: `${answer}\n` });
}

/**
 * Runs the commands in a remedy as they are printed, and expects each to succeed. `only` chooses among alternatives.
 * Write `reason` as a literal: remedies.spec.ts looks for a call with each reason.
 */
export async function followRemedy(
  sandbox: Sandbox,
  reason: string,
  finding: { reason: string; remedy?: string },
  { only = /./, env, answer }: { only?: RegExp; env?: NodeJS.ProcessEnv; answer?: string } = {},
) {
  expect(finding).toMatchObject({ reason, remedy: expect.not.stringContaining('kubectl edit') });
  const lines = commandsIn(finding.remedy!).filter((line) => only.test(line));
  expect(lines).not.toEqual([]);
  for (const line of lines)
    expect({ line, ...(await paste(sandbox, line, env, answer)) }).toMatchObject({ line, code: 0 });
}

/** For a remedy that is a step in words, which the test then takes itself. It counts as `followRemedy` does. */
export function readRemedy(reason: string, finding: { reason: string; remedy?: string }, words: RegExp) {
  expect(finding).toMatchObject({ reason, remedy: expect.stringMatching(words) });
  expect(commandsIn(finding.remedy!)).toEqual([]);
}
