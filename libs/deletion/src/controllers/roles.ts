// Names the roles behind a right that a controller lacks.
import { describeRef, uniqueBy, type ObjectRef } from '@tenure/findings';
import { groupOf, qualifiedPlural, type Resource } from '@tenure/kube';
import { someOf } from '@tenure/text';
import type { Evidence } from '../read/evidence';
import type { Grant, Workload } from './facts';
import { readBoundRoles, readGrants } from './read-grants';
import { identityOf, isGrantedTo } from './grants';

/** What every controller does with the objects whose finalizer it removes. It writes with one of the last two. */
const USUAL_VERBS = ['list', 'watch', 'update', 'patch'];
/** The API server's refusal. A log may have its quotation marks escaped. */
const REFUSAL =
  /User \\*"([^"\\]+)\\*" cannot (\w+) resource \\*"([^"\\]+)\\*" in API group \\*"([^"\\]*)\\*"(?: in the namespace \\*"([^"\\]+)\\*")?/;

export interface MissingRight {
  /** Such as `update configmaps`. */
  right: string;
  /** Where it is missing. Not set for the whole cluster. */
  namespace: string | undefined;
  /** The roles to look at: those that name the kind, or else all that the account has. */
  roles: ObjectRef[];
  /** A sentence about those roles. */
  words: string;
}

export async function rolesFor(
  evidence: Evidence,
  workload: Workload,
  type: Resource,
  namespace: string | undefined,
): Promise<Pick<MissingRight, 'roles' | 'words'> & { verbs: string[] }> {
  const isOwn = (grant: Pick<Grant, 'subject'>): boolean => isGrantedTo(grant, workload);
  const plural = qualifiedPlural(type);
  const naming = (await readGrants(evidence, { type, namespace })).filter(isOwn);
  const verbs = [...new Set(naming.flatMap((grant) => grant.verbs))];
  const bound = naming.length > 0 ? naming : (await readBoundRoles(evidence, namespace)).filter(isOwn);
  // Every account is in the groups that Kubernetes' own discovery roles are bound to.
  const direct = bound.filter(({ subject }) => naming.length > 0 || subject.kind !== 'Group');
  const roles = uniqueBy(
    direct.map(({ role }) => role),
    describeRef,
  );
  const [names, s] = [someOf(roles.map(describeRef), 3), roles.length > 1 ? '' : 's'];
  const words =
    naming.length > 0
      ? `${names} give${s} it only ${verbs.join(', ')} on ${plural}.`
      : roles.length > 0
        ? `${names} give${s} it no right on ${plural}.`
        : `No role is bound to that account${namespace ? ` for namespace ${namespace}` : ''}.`;
  return { roles, words, verbs };
}

/** A right that the API server has refused to the controller's own account, and still refuses. */
export async function refusedRight(
  evidence: Evidence,
  workload: Workload,
  errors: string[],
): Promise<MissingRight | undefined> {
  const { api, lists } = evidence.context;
  const identity = identityOf(workload);
  const [, , verb = '', path = '', group = '', namespace] =
    errors.map((each) => REFUSAL.exec(each)).findLast((match) => match?.[1] === identity.user) ?? [];
  if (!verb) return undefined;
  const [plural = '', subresource] = path.split('/');
  const right = { verb, group, resource: plural, subresource, namespace };
  const type = (await evidence.discovery()).resources.find(
    (each) => each.plural === plural && groupOf(each.apiVersion) === group,
  );
  const review = () => api.accessReview(right, identity);
  const { allowed } = await lists.once(`review ${identity.user} ${JSON.stringify(right)}`, evidence.maxAgeMs, review);
  if (allowed || !type) return undefined;
  const { roles, words } = await rolesFor(evidence, workload, type, namespace);
  const names = someOf(roles.map(describeRef), 3);
  return {
    right: `${verb} ${qualifiedPlural(type)}${subresource ? `/${subresource}` : ''}`,
    ...{ namespace, roles },
    words: subresource && names ? `That right is not in ${names}.` : words,
  };
}

/** For a controller that may write the object, but lacks a verb that most controllers use. */
export async function unusualRights(
  evidence: Evidence,
  workload: Workload,
  type: Resource,
  namespace: string | undefined,
): Promise<MissingRight | undefined> {
  const { verbs, ...named } = await rolesFor(evidence, workload, type, namespace);
  const missing = verbs.length === 0 || verbs.includes('*') ? [] : USUAL_VERBS.filter((verb) => !verbs.includes(verb));
  return missing.length > 0
    ? { ...named, namespace, right: `${missing.join(' or ')} ${qualifiedPlural(type)}` }
    : undefined;
}
