// Reads who has which rights. Every list must be complete, so a failure throws.
import type { V1ClusterRole, V1RoleBinding } from '@kubernetes/client-node';
import { TenureError } from '@tenure/errors';
import { ClusterRoleBindings, RoleBindings } from '@tenure/events';
import { describeRef, type ObjectRef } from '@tenure/findings';
import { keyOf, qualifiedPlural, resource, type KubeObject, type Raw } from '@tenure/kube';
import type { Evidence } from '../read/evidence';
import { finderBy, groupBy, oncePerList } from '../read/group-by';
import type { Grant, Query, Workload } from './facts';
import { groupsServedBy, isAccount, reachOf, verbsOn, type Role } from './grants';
import { listAll } from './list-all';

const RBAC = 'rbac.authorization.k8s.io/v1';
export const ROLE_TYPES = {
  ClusterRole: resource(RBAC, 'ClusterRole', 'clusterroles', 'cluster'),
  Role: resource(RBAC, 'Role', 'roles', 'namespaced'),
};
/** A tenant can make a binding of a megabyte, so no more subjects than this are kept of one. */
const MOST_SUBJECTS = 200;

interface Binding {
  /** Not set for a ClusterRoleBinding. */
  home: string | undefined;
  role: ObjectRef;
  /** Not set if there are too many. */
  subjects: Grant['subject'][] | undefined;
}

function bindingOf(object: KubeObject): Binding[] {
  const { metadata, roleRef, subjects = [] } = object as Raw<V1RoleBinding>;
  const { namespace: home } = metadata;
  const role = { kind: roleRef.kind, name: roleRef.name, ...(roleRef.kind === 'Role' && { namespace: home }) };
  // A RoleBinding may leave out the namespace of an account that is in its own.
  const placed = subjects.map(({ kind, name, namespace = home }) => ({ kind, name, namespace }));
  return [{ home, role, subjects: subjects.length > MOST_SUBJECTS ? undefined : placed }];
}

const bindingsIn = finderBy<Binding>(({ home }) => [home ?? '']);
const rolesNamed = finderBy<{ key: string }>(({ key }) => [key]);

/** The bindings that apply in a namespace, or to cluster-wide objects. */
async function readBindings(evidence: Evidence, namespace: string | undefined): Promise<Binding[]> {
  const [everywhere, local] = await Promise.all([
    listAll(evidence, ClusterRoleBindings, bindingOf),
    namespace === undefined
      ? []
      : listAll(evidence, RoleBindings, bindingOf, { namespace: evidence.scopeOf(namespace) }),
  ]);
  return [...everywhere, ...bindingsIn(local, namespace ?? '')];
}

/** Only an administrator can make a ClusterRole, so their rules are few enough to keep, and one list serves every kind. */
const readClusterRoles = (evidence: Evidence): Promise<Role[]> =>
  listAll(evidence, ROLE_TYPES.ClusterRole, (object) => {
    const { metadata, rules } = object as Raw<V1ClusterRole>;
    return [{ metadata: { name: metadata.name, labels: metadata.labels }, rules }];
  });

/** What the ClusterRoles allow on each kind that was asked about, by the role's name. */
const rightsByKind = oncePerList<Role[], Map<string, Map<string, Pick<Grant, 'reach' | 'verbs'>>>>(() => new Map());

export async function readGrants(
  evidence: Evidence,
  { type, namespace }: Pick<Query, 'type' | 'namespace'>,
): Promise<Grant[]> {
  const plural = qualifiedPlural(type);
  const rightsOf = (role: Role, key: string) => {
    const reach = reachOf(role, type);
    return reach ? [{ key, reach, verbs: verbsOn(role, type) }] : [];
  };
  const local = (object: KubeObject) => rightsOf(object, keyOf(object.metadata));
  const [clusterRoles, roles, bindings] = await Promise.all([
    readClusterRoles(evidence),
    namespace === undefined
      ? []
      : listAll(evidence, ROLE_TYPES.Role, local, { namespace: evidence.scopeOf(namespace) }, `roles for ${plural}`),
    readBindings(evidence, namespace),
  ]);
  const known = rightsByKind(clusterRoles);
  const wide =
    known.get(plural) ??
    new Map(clusterRoles.flatMap((role) => rightsOf(role, role.metadata.name)).map((each) => [each.key, each]));
  known.set(plural, wide);
  return bindings.flatMap(({ home, role, subjects }) => {
    const rights = role.kind === 'Role' ? rolesNamed(roles, keyOf(role))[0] : wide.get(role.name);
    if (!rights) return [];
    if (!subjects)
      throw new TenureError(
        'Terminal',
        'Malformed',
        `a binding of ${describeRef(role)} has over ${MOST_SUBJECTS} subjects`,
      );
    const { reach, verbs } = rights;
    return subjects.map((subject) => ({ subject, role, reach, verbs, clusterWide: home === undefined }));
  });
}

/** Every role that anyone has in a namespace, whatever it allows. */
export const readBoundRoles = async (
  evidence: Evidence,
  namespace: string | undefined,
): Promise<Pick<Grant, 'subject' | 'role'>[]> =>
  (await readBindings(evidence, namespace)).flatMap(({ role, subjects = [] }) =>
    subjects.map((subject) => ({ subject, role })),
  );

const servedGroups = oncePerList((roles: Role[]) => {
  const byRole = new Map(roles.map((role) => [role.metadata.name, groupsServedBy(role)]));
  return oncePerList((bindings: Binding[]) => {
    const pairs = bindings.flatMap(({ role, subjects = [] }) =>
      subjects
        .filter((subject) => isAccount({ subject }))
        .flatMap((subject) => (byRole.get(role.name) ?? []).map((group) => ({ account: keyOf(subject), group }))),
    );
    const byAccount = [...groupBy(pairs, ({ account }) => [account])];
    return new Map(byAccount.map(([account, own]) => [account, own.map(({ group }) => group)]));
  });
});

/** For each ServiceAccount, the API groups in which it may write some kind's status, across the cluster. */
export async function readServedGroups(evidence: Evidence): Promise<Map<string, string[]>> {
  const [roles, bindings] = await Promise.all([
    readClusterRoles(evidence),
    listAll(evidence, ClusterRoleBindings, bindingOf),
  ]);
  return servedGroups(roles)(bindings);
}

/** Whether a RoleBinding beside the workload gives its ServiceAccount any role at all. */
export async function isAccountBound(evidence: Evidence, { namespace, account }: Workload): Promise<boolean> {
  const accountsIn = (object: KubeObject): string[] =>
    ((object as Raw<V1RoleBinding>).subjects ?? [])
      .filter((subject) => subject.kind === 'ServiceAccount' && (subject.namespace ?? namespace) === namespace)
      .map(({ name }) => name);
  return (await listAll(evidence, RoleBindings, accountsIn, { namespace }, 'bound accounts')).includes(account);
}
