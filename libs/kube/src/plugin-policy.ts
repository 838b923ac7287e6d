// kubectl's rule on which credential plugins may run: `credentialPluginPolicy` in its preferences file, kuberc.
import { accessSync, constants, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, isAbsolute, join, normalize, sep } from 'node:path';
import { messageOf, systemCode } from '@tenure/errors';
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';

const preferenceSchema = z.looseObject({
  kind: z.literal('Preference'),
  apiVersion: z.enum(['kubectl.config.k8s.io/v1beta1', 'kubectl.config.k8s.io/v1alpha1']),
});

const isNormalized = (path: string): boolean => normalize(path) === path && !path.endsWith(sep);

/** kubectl 1.35 calls the field `name`, and 1.36 `command`. */
const entrySchema = z
  .object({ command: z.string().nullish(), name: z.string().nullish() })
  .refine(({ command, name }) => !command || !name || command === name, 'has a command and a name that differ')
  .transform(({ command, name }) => command || name || '')
  .refine(isNormalized, 'needs a command, with no "./", ".." or "//" in its path');

const policySchema = z
  .object({
    credentialPluginPolicy: z.enum(['', 'AllowAll', 'DenyAll', 'Allowlist']).nullish(),
    credentialPluginAllowlist: z.array(entrySchema).min(1, 'is empty: use the policy DenyAll').nullish(),
  })
  .refine((each) => (each.credentialPluginPolicy === 'Allowlist') === Boolean(each.credentialPluginAllowlist), {
    path: ['credentialPluginAllowlist'],
    error: 'must be given if credentialPluginPolicy is Allowlist, and only then',
  });

/**
 * The policy of the file's first Preference. kubectl only warns of a default file that it cannot use, and then runs any
 * plugin. Here such a file is an error, because it may have been meant to forbid this one.
 */
function readPolicy(path: string, mustExist: boolean): z.infer<typeof policySchema> {
  let text;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    const isMissing = ['ENOENT', 'ENOTDIR'].includes(systemCode(error) ?? '');
    if (isMissing && !mustExist) return {};
    throw new Error(`kuberc ${path} cannot be read: ${isMissing ? 'no such file' : messageOf(error)}`, {
      cause: error,
    });
  }
  const documents = parseAllDocuments(text, { merge: true, uniqueKeys: false });
  if (documents.some(({ errors }) => errors.length > 0)) throw new Error(`kuberc ${path} is not valid YAML`);
  const contents = [...documents].map((each) => each.toJS() as unknown).filter((each) => each !== null);
  if (contents.length === 0) return {};
  const preference = contents.map((each) => preferenceSchema.safeParse(each).data).find(Boolean);
  if (!preference) throw new Error(`kuberc ${path} holds no Preference of kubectl.config.k8s.io/v1beta1`);
  const { data, error } = policySchema.safeParse(preference);
  if (data) return data;
  const [issue] = error.issues;
  throw new Error(`kuberc ${path} is not valid: ${issue?.path.join('.') ?? ''}: ${issue?.message ?? ''}`);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** As in Go, a symbolic link is not followed, and a program that PATH finds in a relative folder does not count. */
function locate(command: string, { PATH = '' }: NodeJS.ProcessEnv): string | undefined {
  if (basename(command) !== command) return command;
  const endings = process.platform === 'win32' ? ['.exe', ''] : [''];
  const found = PATH.split(delimiter)
    .flatMap((folder) => endings.map((ending) => join(folder, command + ending)))
    .find(isProgram);
  return found !== undefined && isAbsolute(found) ? found : undefined;
}

/** The kuberc that forbids some plugins, if there is one. Without an `allowlist`, it forbids all. */
function restriction(env: NodeJS.ProcessEnv): { path: string; allowlist?: string[] } | undefined {
  if (env.KUBERC === 'off' || env.KUBECTL_KUBERC?.toLowerCase() === 'false') return undefined;
  const path = env.KUBERC || join(env.HOME || homedir(), '.kube', 'kuberc');
  const { credentialPluginPolicy, credentialPluginAllowlist: allowlist } = readPolicy(path, Boolean(env.KUBERC));
  if (allowlist) return { path, allowlist };
  return credentialPluginPolicy === 'DenyAll' ? { path } : undefined;
}

/**
 * The program to run for a kubeconfig's `command`. Throws if kuberc forbids it. Under an allowlist it is the very path
 * that was checked, because the kubeconfig may give the plugin a PATH on which the same name is another program.
 */
export function permittedProgram(command: string, env: NodeJS.ProcessEnv): string {
  const { path, allowlist } = restriction(env) ?? {};
  if (path === undefined) return command;
  const refusal = (why: string): Error => new Error(`its plugin ${command} is not allowed by ${path}: ${why}`);
  if (!allowlist) throw refusal('credentialPluginPolicy is DenyAll');
  const program = locate(command, env);
  if (program === undefined) throw refusal('it is not on PATH, so it cannot be checked against the allowlist');
  if (allowlist.some((entry) => locate(entry, env) === program)) return program;
  throw refusal(`${program} is not on the credentialPluginAllowlist`);
}

/** client-node runs the command of a legacy auth-provider itself, some through a shell, so no allowlist can cover it. */
export function checkAuthProvider(provider: unknown, env: NodeJS.ProcessEnv): void {
  const { config } = Object(provider) as { config?: Record<string, unknown> | null };
  const path = config?.['cmd-path'] || config?.exec ? restriction(env)?.path : undefined;
  if (path !== undefined)
    throw new Error(`its auth-provider runs a command, which ${path} does not allow: use an exec plugin instead`);
}
