import type { V1Secret } from '@kubernetes/client-node';
import { groupOf, resource, type KubeObject, type Raw } from '@tenure/kube';
import * as z from 'zod';
import { defineKind, type ObjectOf } from '../kind';

export const PRUNE_ANNOTATION = 'tenure.dev/prune';
export const SUSPENDED_ANNOTATION = 'tenure.dev/suspended-namespaces';
/** Version 0.1.0 kept all but the newest 200 suspended names here. It is read, and removed by the next edit. */
export const OLDER_ANNOTATION = 'tenure.dev/suspended-namespaces-older';
export const FORGOTTEN_ANNOTATION = 'tenure.dev/forgotten-namespaces';
export const EDITED_ANNOTATION = 'tenure.dev/edited-at';
export const RETURNS_ANNOTATION = 'tenure.dev/returns';

const IN_CLUSTER = 'https://kubernetes.default.svc';
const TYPE_LABEL = 'argocd.argoproj.io/secret-type';
const MOST_NAMESPACES = 5000;
const LONGEST_FORGOTTEN_RECORD = 64 * 1024;
const LONGEST_STORED_LIST = 72 * 1024;
const RECORDS = [SUSPENDED_ANNOTATION, OLDER_ANNOTATION, FORGOTTEN_ANNOTATION];

/** The projection cuts text, such as an entry of the list, to this length. */
export const LONGEST_SECRET_TEXT = 253;
export const LONGEST_SUSPENDED_RECORD = 160 * 1024;

export type RawSecret = Raw<V1Secret>;

export const isClusterSecret = ({ metadata }: KubeObject): boolean => metadata.labels?.[TYPE_LABEL] === 'cluster';

export const secretText = ({ data }: RawSecret, key: string): string =>
  Buffer.from(data?.[key] ?? '', 'base64').toString();

/** As Argo CD reads the list: split on commas, trimmed, without blanks, and with its duplicates. */
export const splitNamespaces = (list: string): string[] =>
  list
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);

/** What the Secret's `data` holds for a list that has no spaces and no blank entries. */
export const plainList = (names: string[]): string => Buffer.from(names.join(',')).toString('base64');

/** One spelling for each address, without the parts that can hold a credential. Empty if it is no HTTP address. */
export function serverAddress(text: string): string {
  const url = URL.parse(text.includes('://') ? text : `https://${text}`);
  // An "@" after the host is the rest of a password that was not escaped.
  if (!url || !/^https?:$/.test(url.protocol) || (url.pathname + url.search + url.hash).includes('@')) return '';
  return url.origin + url.pathname.replace(/(?<!\/)\/+$/, '');
}

/**
 * Whether a Secret refers to the cluster that it is stored in. `ownServer` is the address at which Tenure reaches that
 * cluster.
 */
export const meansThisCluster = ({ server }: { server: string }, ownServer: URL): boolean =>
  [IN_CLUSTER, `${IN_CLUSTER}.cluster.local`, serverAddress(ownServer.href)].includes(server);

const text = z.string().nullish();
const configSchema = z.object({
  bearerToken: text,
  password: text,
  tlsClientConfig: z
    .object({ insecure: z.boolean().nullish(), serverName: text, caData: text, certData: text, keyData: text })
    .nullish(),
  awsAuthConfig: z.unknown().optional(),
  execProviderConfig: z.unknown().optional(),
});

/**
 * The Secret's `config`, which holds credentials. `undefined` if it is malformed. No reason is given, because a
 * parser's message quotes the text.
 */
export function clusterConfig(raw: RawSecret): z.infer<typeof configSchema> | undefined {
  try {
    return configSchema.parse(JSON.parse(secretText(raw, 'config').trim() || '{}'));
  } catch {
    return undefined;
  }
}

function accountOf(token: string): string | undefined {
  try {
    const { sub } = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()) as { sub: string };
    return /^system:serviceaccount:([a-z0-9-]{1,63}:[a-z0-9.-]{1,253})$/.exec(sub)?.[1];
  } catch {
    return undefined;
  }
}

/** At the in-cluster address, Argo CD heeds only a token or a password. Elsewhere, a plugin outranks both. */
function ownLogin(raw: RawSecret, server: string): { account?: string | undefined } | undefined {
  const config = clusterConfig(raw);
  if (!config) return {};
  const { bearerToken, password, tlsClientConfig, awsAuthConfig, execProviderConfig } = config;
  if (server !== IN_CLUSTER && (awsAuthConfig || execProviderConfig || tlsClientConfig?.certData)) return {};
  return bearerToken || password ? { account: accountOf(bearerToken ?? '') } : undefined;
}

const owner = z.object({
  tool: z.enum(['argocd-operator', 'External Secrets', 'Argo CD', 'Flux', 'Helm']),
  name: z.string().optional(),
});

/**
 * The tool that manages an object. Tools that rewrite it soonest are tested first, and Helm last, because Argo CD and
 * Flux render charts and keep its label.
 */
export function managingTool({ metadata }: KubeObject): z.infer<typeof owner> | undefined {
  const { name, labels = {}, annotations = {}, ownerReferences = [] } = metadata;
  const reference = (kind: string, group: string): string | undefined =>
    ownerReferences.find((each) => each.kind === kind && groupOf(each.apiVersion) === group)?.name;

  const instance = reference('ArgoCD', 'argoproj.io') ?? /^(.+)-default-cluster-config$/.exec(name)?.[1];
  if (instance) return { tool: 'argocd-operator', name: instance };
  const source = reference('ExternalSecret', 'external-secrets.io');
  if (
    source ??
    labels['reconcile.external-secrets.io/managed'] ??
    annotations['reconcile.external-secrets.io/data-hash']
  )
    return { tool: 'External Secrets', name: source };
  const application =
    annotations['argocd.argoproj.io/tracking-id']?.split(':')[0] ?? labels['argocd.argoproj.io/instance'];
  if (application) return { tool: 'Argo CD', name: application.slice(0, LONGEST_SECRET_TEXT) };
  const flux = labels['kustomize.toolkit.fluxcd.io/name'] ?? labels['helm.toolkit.fluxcd.io/name'];
  if (flux) return { tool: 'Flux', name: flux };
  const release = annotations['meta.helm.sh/release-name']?.slice(0, LONGEST_SECRET_TEXT);
  return (release ?? labels['app.kubernetes.io/managed-by'] === 'Helm') ? { tool: 'Helm', name: release } : undefined;
}

/** An Argo CD cluster Secret. No credential of its `config`, and no annotation that is not named here, is projected. */
export const ClusterSecrets = defineKind({
  ...resource('v1', 'Secret', 'secrets', 'namespaced'),
  token: 'clustersecret',
  labelSelector: `${TYPE_LABEL}=cluster`,
  pageSize: 100,
  fields: {
    server: z.string().max(2048),
    /** What Applications call the cluster in `destination.name`. */
    clusterName: z.string(),
    /** Empty means the whole cluster. An entry need not be a namespace name. */
    namespaces: z.array(z.string()).max(MOST_NAMESPACES, `lists more than ${MOST_NAMESPACES} namespaces`),
    /**
     * The list as it is stored, in base64, if that is not just `namespaces` joined by commas. A printed command tests it.
     * It is empty if the list is too long for that.
     */
    storedList: z.string().optional(),
    prune: z.string().optional(),
    suspended: z.string().optional(),
    suspendedOlder: z.string().optional(),
    forgotten: z.string().optional(),
    /** The size of the annotations other than those three records. The API server limits the size of all together. */
    otherAnnotationBytes: z.number().optional(),
    editedAt: z.string().optional(),
    returns: z.string().optional(),
    owner: owner.optional(),
    /** Set when the Secret has its own credential. `account` is NAMESPACE:NAME, if that is a ServiceAccount's token. */
    ownLogin: z.object({ account: z.string().optional() }).optional(),
  },
  normalize: (raw: RawSecret) => {
    const { annotations = {} } = raw.metadata;
    const server = serverAddress(secretText(raw, 'server').trim());
    const namespaces = splitNamespaces(secretText(raw, 'namespaces')).map((entry) =>
      entry.slice(0, LONGEST_SECRET_TEXT),
    );
    const stored = raw.data?.namespaces ?? '';
    return {
      server,
      clusterName: secretText(raw, 'name').slice(0, LONGEST_SECRET_TEXT),
      namespaces,
      storedList: stored === plainList(namespaces) ? undefined : stored.length > LONGEST_STORED_LIST ? '' : stored,
      prune: annotations[PRUNE_ANNOTATION]?.trim().toLowerCase().slice(0, LONGEST_SECRET_TEXT),
      suspended: annotations[SUSPENDED_ANNOTATION]?.slice(0, LONGEST_SUSPENDED_RECORD),
      suspendedOlder: annotations[OLDER_ANNOTATION]?.slice(0, LONGEST_SUSPENDED_RECORD),
      forgotten: annotations[FORGOTTEN_ANNOTATION]?.slice(0, LONGEST_FORGOTTEN_RECORD),
      otherAnnotationBytes: Object.entries(annotations)
        .filter(([key]) => !RECORDS.includes(key))
        .reduce((bytes, [key, value]) => bytes + Buffer.byteLength(key + value), 0),
      editedAt: annotations[EDITED_ANNOTATION]?.slice(0, LONGEST_SECRET_TEXT),
      returns: annotations[RETURNS_ANNOTATION]?.slice(0, LONGEST_SECRET_TEXT),
      owner: managingTool(raw),
      ownLogin: ownLogin(raw, server),
    };
  },
});

export type ClusterSecret = ObjectOf<typeof ClusterSecrets>;
