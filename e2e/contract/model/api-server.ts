// The model's REST interface: discovery, reviews, and the verbs on objects. It refuses watches.
import { groupOf, qualifiedPlural, type Resource } from '@tenure/kube';
import type { Applied } from '@tenure/sandbox';
import { isAllowed, rulesOf, type User } from './authorizer';
import { isSelected } from './selectors';
import { Status, type Store } from './store';

export interface Request {
  method: string;
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  accept?: string | undefined;
  body?;
}

const VERBS = ['create', 'delete', 'deletecollection', 'get', 'list', 'patch', 'update', 'watch'];
const PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?$/;
const NO_SUCH_PAGE = new Status(404, '404 page not found');

function aggregatedDiscovery(kinds: Resource[]) {
  const groups = new Map<string, Map<string, object[]>>();
  for (const { apiVersion, kind, plural, namespaced } of kinds) {
    const [group, version] = [groupOf(apiVersion), apiVersion.split('/').at(-1)!];
    const versions = groups.get(group) ?? groups.set(group, new Map()).get(group)!;
    const resources = versions.get(version) ?? versions.set(version, []).get(version)!;
    const scope = namespaced ? 'Namespaced' : 'Cluster';
    resources.push({
      resource: plural,
      responseKind: { kind },
      scope,
      singularResource: kind.toLowerCase(),
      verbs: VERBS,
    });
  }
  const items = [...groups].map(([name, versions]) => ({
    metadata: name ? { name } : {},
    versions: [...versions].map(([version, resources]) => ({ version, resources, freshness: 'Current' })),
  }));
  return { kind: 'APIGroupDiscoveryList', items };
}

const REVIEWS: Record<string, (store: Store, user: User, spec) => object> = {
  selfsubjectaccessreviews: (store, user, spec) => ({ allowed: isAllowed(store, user, spec.resourceAttributes) }),
  subjectaccessreviews: (store, _, { user, groups = [], resourceAttributes }) => ({
    allowed: isAllowed(store, { username: user, groups }, resourceAttributes),
  }),
  selfsubjectrulesreviews: (store, user, { namespace }) => ({
    resourceRules: rulesOf(store, user, namespace),
    nonResourceRules: [],
    incomplete: false,
  }),
  selfsubjectreviews: (_, userInfo) => ({ userInfo }),
};

function list(store: Store, type: Resource, namespace: string | undefined, { query = {} }: Request) {
  const { labelSelector, fieldSelector, limit, continue: from = 0 } = query;
  const all = store
    .list(type, namespace)
    .filter((each) => isSelected(each, labelSelector as string, fieldSelector as string));
  const end = Number(from) + (Number(limit) || all.length);
  const metadata = { resourceVersion: String(store.revision), ...(end < all.length && { continue: String(end) }) };
  return { metadata, items: all.slice(Number(from), end) };
}

async function route(store: Store, user: User, request: Request): Promise<object> {
  const { method, path, query = {}, accept = '', body } = request;
  if (path === '/version') return { major: '1', minor: '34', gitVersion: 'v1.34.0' };
  if (path === '/api' || path === '/apis')
    return aggregatedDiscovery(store.kinds.filter(({ apiVersion }) => (apiVersion === 'v1') === (path === '/api')));
  const parts = PATH.exec(path)?.map((part) => part && decodeURIComponent(part));
  if (!parts) throw NO_SUCH_PAGE;
  const [, core, grouped, namespace, resource, name] = parts;
  const apiVersion = core ?? grouped;
  const kinds = store.kinds.filter((type) => type.apiVersion === apiVersion);
  if (!resource) {
    if (kinds.length === 0) throw NO_SUCH_PAGE;
    return {
      resources: kinds.map(({ plural, kind, namespaced }) => ({ name: plural, kind, namespaced, verbs: VERBS })),
    };
  }

  const verb = method === 'GET' ? (name ? 'get' : 'list') : method === 'POST' ? 'create' : method.toLowerCase();
  const group = groupOf(apiVersion);
  // A RoleBinding in a namespace also grants rights to that Namespace object.
  const scope = resource === 'namespaces' ? name : namespace;
  if (!isAllowed(store, user, { verb, group, resource, namespace: scope, name })) {
    const what = `${qualifiedPlural({ apiVersion, plural: resource })}${name ? ` "${name}"` : ''}`;
    const where = scope ? `in the namespace "${scope}"` : 'at the cluster scope';
    const why = `User "${user.username}" cannot ${verb} resource "${resource}" in API group "${group}" ${where}`;
    throw new Status(403, `${what} is forbidden: ${why}`, { name, group, kind: resource });
  }
  if (REVIEWS[resource]) return { ...body, status: REVIEWS[resource](store, user, body.spec) };
  const type = kinds.find(({ plural }) => plural === resource);
  if (!type || (namespace && !type.namespaced)) throw NO_SUCH_PAGE;

  const shown = (object: Applied) =>
    accept.includes('as=PartialObjectMetadata')
      ? { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata: object.metadata }
      : object;
  const object = { apiVersion, kind: type.kind, metadata: { namespace, name } };
  if (verb === 'get') return shown(store.existing(object));
  if (verb === 'delete' && name) return store.delete(object, body);
  if (verb === 'patch' && !Array.isArray(body)) return store.patch(object, body, query.dryRun !== undefined);
  if (query.watch) throw new Status(405, 'the model serves no watch over HTTP');
  if (verb !== 'list') throw new Error(`the model does not serve ${method} ${path}`);
  const { metadata, items } = list(store, type, namespace, request);
  return { metadata, items: items.map(shown) };
}

export async function answer(store: Store, user: User, request: Request): Promise<{ code: number; body: string }> {
  try {
    return { code: 200, body: JSON.stringify(await route(store, user, request)) };
  } catch (error) {
    if (!(error instanceof Status)) throw error;
    return { code: error.code, body: JSON.stringify({ kind: 'Status', status: 'Failure', ...error }) };
  }
}
