import { findProgram } from '@tenure/sandbox';
import { parseAllDocuments } from 'yaml';
import { ROOT, run } from './cli';

export const CHART = `${ROOT}deploy/helm/tenure`;

/** Runs helm with these values, and gives what it prints. Throws its error. */
export async function helm(args: string[], values?: object, env: NodeJS.ProcessEnv = {}, timeout?: number) {
  const options = { stdin: values && JSON.stringify(values), env: { HOME: '/nonexistent', ...env }, timeout };
  const { code, stdout, stderr } = await run(
    await findProgram('helm'),
    values ? [...args, '--values', '-'] : args,
    options,
  );
  if (code !== 0) throw new Error(stderr);
  return { stdout, stderr };
}

/** The objects of the release `tenure` in `tenure-system`, rendered away from any cluster. */
export async function render(values: object = {}, ...args: string[]) {
  const { stdout } = await helm(['template', 'tenure', CHART, '--namespace', 'tenure-system', ...args], values);
  return parseAllDocuments(stdout)
    .map((document) => document.toJS())
    .filter(Boolean);
}
