import type { Config } from '@tenure/config';
import { keyOf } from '@tenure/kube';
import { matchesGlob } from '@tenure/text';
import type { Finding } from './finding';
import { homeOf } from './timeline';

/** An `object` pattern may be a name, `NAMESPACE/NAME`, or either of them after `KIND/`. Repairs still happen. */
export function isSilenced(
  { reason, object }: Pick<Finding, 'reason' | 'object'>,
  silence: Config['silence'],
): boolean {
  return silence.some((entry) => {
    if (entry.reason !== reason) return false;
    const namespace = homeOf(object);
    if (entry.namespace !== undefined && (namespace === undefined || !matchesGlob(entry.namespace, namespace)))
      return false;
    const names = [object.name, keyOf(object)].flatMap((name) => [name, `${object.kind}/${name}`]);
    return names.some((name) => matchesGlob(entry.object ?? '*', name));
  });
}

/** A `namespace` pattern must match the object's own namespace, or else all the others that the finding is about. */
export function withSeverity(finding: Finding, severities: Config['severities']): Finding {
  const { reason, object, namespaces = [] } = finding;
  const home = homeOf(object);
  const covers = (pattern: string): boolean =>
    (home !== undefined && matchesGlob(pattern, home)) ||
    (namespaces.length > 0 && namespaces.every((name) => matchesGlob(pattern, name)));
  const entry = severities.find(
    (each) => each.reason === reason && (each.namespace === undefined || covers(each.namespace)),
  );
  return entry ? { ...finding, severity: entry.severity } : finding;
}
