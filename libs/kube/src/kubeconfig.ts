import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { UsageError } from '@tenure/errors';
import { readKubeconfigFile, type Cluster, type Entries, type User } from './kubeconfig-file';
import { proxyFor } from './proxy';

export { KubeConfig };

export interface KubeconfigChoice {
  kubeconfig?: string | undefined;
  context?: string | undefined;
  as?: string | undefined;
  asGroup?: string[] | undefined;
}

/** As in kubectl, the first file to name something wins. */
const merge = (files: Entries[]): Entries => ({
  clusters: files.flatMap((file) => file.clusters),
  users: files.flatMap((file) => file.users),
  contexts: files.flatMap((file) => file.contexts),
  currentContext: files.find((file) => file.currentContext)?.currentContext ?? '',
});

function locate(kubeconfig: string | undefined): Entries {
  if (kubeconfig !== undefined) return readKubeconfigFile(kubeconfig);
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  const present = (listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')]).filter(existsSync);
  if (present.length > 0) return merge(present.map(readKubeconfigFile));
  if (listed.length > 0)
    throw new UsageError(`cannot read kubeconfig ${listed.join(', ')} (from KUBECONFIG): no such file`);
  if (!process.env.KUBERNETES_SERVICE_HOST) {
    throw new UsageError(
      'no kubeconfig found: pass --kubeconfig, set KUBECONFIG, or try `tenure demo`, which needs no cluster',
    );
  }
  const config = new KubeConfig();
  config.loadFromCluster();
  return config;
}

const namesOf = ({ contexts }: Entries): string[] => [...new Set(contexts.map(({ name }) => name))];

export const contextNames = (kubeconfig: string | undefined): string[] => namesOf(locate(kubeconfig));

function checkUser(context: string, { tokenFile, token, impersonation = {}, plugin }: User): void {
  if (tokenFile && !token && !existsSync(tokenFile))
    throw new UsageError(`kubeconfig context "${context}" takes its token from ${tokenFile}, which cannot be read`);
  const { user, uid, groups = [], extra = {} } = impersonation;
  if (!user && (uid || groups.length > 0 || Object.keys(extra).length > 0))
    throw new UsageError('a group, UID or extra can be impersonated only together with a user: pass --as');
  if (plugin?.command === '') throw new UsageError(`kubeconfig context "${context}" has an exec with no command`);
  if (plugin?.interactiveMode && !['Never', 'IfAvailable', 'Always'].includes(plugin.interactiveMode))
    throw new UsageError(`kubeconfig context "${context}" needs an interactiveMode of Never, IfAvailable or Always`);
}

/**
 * From the flag, else `KUBECONFIG`, else `~/.kube/config`, else the pod's ServiceAccount. Never a guessed address.
 * The proxy variables and the impersonation flags are applied to the entries of the chosen context.
 */
export function loadKubeconfig({ kubeconfig, context, as, asGroup }: KubeconfigChoice): KubeConfig {
  const all = locate(kubeconfig);
  const name = context ?? all.currentContext;
  const current = name ? all.contexts.find((each) => each.name === name) : undefined;
  if (!current) {
    const names = namesOf(all);
    const problem = name ? `has no context "${name}"` : 'has no current context';
    throw new UsageError(
      `the kubeconfig ${problem}; ${names.length > 0 ? `pass --context with one of: ${names.join(', ')}` : 'it defines none'}`,
    );
  }
  const named = all.clusters.find((each) => each.name === current.cluster);
  if (!named)
    throw new UsageError(`kubeconfig context "${name}" names cluster "${current.cluster}", which is not defined`);
  if (!/^https?:\/\//i.test(named.server) || !URL.canParse(named.server))
    throw new UsageError(`kubeconfig cluster "${named.name}" needs a server that is an https:// URL`);
  const cluster: Cluster = { ...named, proxyUrl: proxyFor(new URL(named.server), named.proxyUrl, process.env) };

  const own: User | undefined = current.user ? all.users.find((each) => each.name === current.user) : { name: '' };
  if (!own) throw new UsageError(`kubeconfig context "${name}" names user "${current.user}", which is not defined`);
  const impersonation = { ...own.impersonation, ...(as && { user: as }), ...(asGroup && { groups: asGroup }) };
  const user: User = { ...own, impersonation };
  checkUser(name, user);
  const missing = [cluster.caFile, user.certFile, user.keyFile].find((file) => file && !existsSync(file));
  if (missing) throw new UsageError(`kubeconfig context "${name}" refers to ${missing}, which does not exist`);

  const config = new KubeConfig();
  config.loadFromOptions({ clusters: [cluster], users: [user], contexts: [current], currentContext: name });
  return config;
}

/** Loads the same context each time, so that `kubectl config use-context` cannot move a process that is running. */
export function kubeconfigLoader(choice: KubeconfigChoice): () => KubeConfig {
  const context = loadKubeconfig(choice).getCurrentContext();
  return () => loadKubeconfig({ ...choice, context });
}
