import { Namespaces, type Scope } from '@tenure/events';
import { fact, findingId, next, refTo, uniqueBy, type Finding } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { finding } from './manifest';
import type { ScopeWatch } from './scope-watch';

/** `undefined` while any scope's first list is still under way. */
export function coverageOf(scopes: ScopeWatch[]): Scope[] | undefined {
  const coverage: Scope[] = [];
  for (const { namespace, state } of scopes) {
    if (state === 'starting') return undefined;
    coverage.push(state === 'synced' ? { namespace, state } : { namespace, state: state.state, why: state.why });
  }
  return coverage;
}

/**
 * Gives one finding for each unavailable namespace, whatever the number of kinds, and one for each unavailable kind,
 * whatever the number of namespaces.
 */
export function scopeFindings(scopes: ScopeWatch[]): Finding[] {
  const unavailable = scopes.flatMap(({ kind, namespace, state }) =>
    typeof state === 'object' && state.state === 'unavailable' ? [{ kind, namespace, unavailability: state }] : [],
  );
  const findings = unavailable.map(({ kind, unavailability: { namespace, why, remedy = '' } }) => {
    const account = {
      evidence: [fact('why', `The watch failed: ${why.replace(/\.$/, '')}.`)],
      steps: [remedy && next.repairs(remedy)],
    };
    if (namespace !== undefined) {
      return finding('WatchScopeUnavailable', refTo(Namespaces, { name: namespace }), {
        title: `Tenure cannot watch anything in namespace ${namespace}`,
        ...account,
      });
    }
    const where = unavailable.flatMap((each) =>
      each.kind === kind && each.unavailability.namespace === undefined ? (each.namespace ?? []) : [],
    );
    const title = `Tenure cannot watch ${qualifiedPlural(kind)}${where.length > 0 ? ` in ${someOf(where)}` : ''}`;
    return finding('WatchScopeUnavailable', refTo(kind, { name: qualifiedPlural(kind) }), { title, ...account });
  });
  return uniqueBy(findings, findingId);
}
