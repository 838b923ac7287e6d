import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import type * as clientNode from '@kubernetes/client-node';
import { messageOf, systemCode, UsageError } from '@tenure/errors';
import { parseDocument } from 'yaml';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';

const text = z.string().optional();
const flag = z.boolean().optional();
const texts = z.array(z.string()).optional();
const entries = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(z.object({ name: z.string().default(''), ...shape })).default([]);
const section = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).prefault({} as never);

const pluginSchema = z.object({
  apiVersion: z.string().default('client.authentication.k8s.io/v1beta1'),
  command: z.string().default(''),
  args: z.array(z.string()).default([]),
  env: entries({ value: z.string().default('') }),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: text,
});

/** Every field may be missing. As in kubectl, only the entries of the chosen context have to be complete. */
const fileSchema = z.object({
  'current-context': text,
  contexts: entries({ context: section({ cluster: z.string().default(''), user: text, namespace: text }) }),
  clusters: entries({
    cluster: section({
      server: z.string().default(''),
      'certificate-authority': text,
      'certificate-authority-data': text,
      'insecure-skip-tls-verify': flag,
      'tls-server-name': text,
      'proxy-url': text,
      'disable-compression': flag,
      extensions: entries({ extension: z.unknown().optional() }),
    }),
  }),
  users: entries({
    user: section({
      token: text,
      tokenFile: text,
      'token-file': text,
      'client-certificate': text,
      'client-certificate-data': text,
      'client-key': text,
      'client-key-data': text,
      username: text,
      password: text,
      as: text,
      'as-uid': text,
      'as-groups': texts,
      'as-user-extra': z.record(z.string(), texts).optional(),
      'auth-provider': z.unknown().optional(),
      exec: pluginSchema.optional(),
    }),
  }),
});

export type PluginConfig = z.output<typeof pluginSchema>;

export interface Impersonation {
  user?: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[] | undefined>;
}

/** client-node's model of a cluster, and the fields that it leaves out. */
export interface Cluster extends clientNode.Cluster {
  disableCompression?: boolean;
  /** What the kubeconfig keeps about this cluster for a credential plugin. */
  pluginData?: unknown;
}

/** client-node's model of a user, and the fields that it leaves out. */
export interface User extends clientNode.User {
  tokenFile?: string;
  impersonation?: Impersonation;
  plugin?: PluginConfig;
}

export interface Entries {
  clusters: Cluster[];
  users: User[];
  contexts: clientNode.Context[];
  currentContext: string;
}

function parse(source: string): z.output<typeof fileSchema> {
  // A parser's own message quotes the lines around the fault, and those may hold a token.
  const document = parseDocument(source, { merge: true, uniqueKeys: false });
  const [fault] = document.errors;
  if (fault) throw new Error(`it is not valid YAML (line ${fault.linePos?.[0].line ?? 1})`);
  const result = fileSchema.safeParse(document.toJS({ reviver: (_key, value: unknown) => value ?? undefined }) ?? {});
  if (result.success) return result.data;
  const path = toDotPath(result.error.issues[0]?.path ?? []);
  throw new Error(path ? `${path} has the wrong type` : 'it is not a kubeconfig');
}

function entriesOf(file: z.output<typeof fileSchema>, folder: string): Entries {
  const beside = (path: string | undefined): string | undefined => (path ? resolve(folder, path) : undefined);
  // A bare name is looked up on PATH.
  const program = (command: string): string => (basename(command) === command ? command : resolve(folder, command));
  return {
    currentContext: file['current-context'] ?? '',
    contexts: file.contexts.map(({ name, context }) => ({ name, ...context, user: context.user ?? '' })),
    clusters: file.clusters.map(({ name, cluster }) => ({
      name,
      server: cluster.server,
      caFile: beside(cluster['certificate-authority']),
      caData: cluster['certificate-authority-data'],
      skipTLSVerify: cluster['insecure-skip-tls-verify'] ?? false,
      tlsServerName: cluster['tls-server-name'] || undefined,
      proxyUrl: cluster['proxy-url'] || undefined,
      disableCompression: cluster['disable-compression'],
      pluginData: cluster.extensions.find((each) => each.name === 'client.authentication.k8s.io/exec')?.extension,
    })),
    users: file.users.map(({ name, user }) => ({
      name,
      token: user.token,
      tokenFile: beside(user.tokenFile ?? user['token-file']),
      certFile: beside(user['client-certificate']),
      certData: user['client-certificate-data'],
      keyFile: beside(user['client-key']),
      keyData: user['client-key-data'],
      username: user.username,
      password: user.password,
      impersonation: { user: user.as, uid: user['as-uid'], groups: user['as-groups'], extra: user['as-user-extra'] },
      authProvider: user['auth-provider'],
      plugin: user.exec && { ...user.exec, command: program(user.exec.command) },
    })),
  };
}

/** The entries of one file, with its relative paths resolved against its folder. */
export function readKubeconfigFile(path: string): Entries {
  try {
    return entriesOf(parse(readFileSync(path, 'utf8')), dirname(path));
  } catch (error) {
    const why = systemCode(error) === 'ENOENT' ? 'no such file' : messageOf(error);
    throw new UsageError(`cannot read kubeconfig ${path}: ${why}`);
  }
}
