import type { Config } from '@tenure/config';
import { keyOf } from '@tenure/kube';
import type { Finding } from './finding';

/** `*` stands for any text. */
function matches(pattern: string, text: string): boolean {
  const [first = '', ...rest] = pattern.toLowerCase().split('*');
  const [lower, last] = [text.toLowerCase(), rest.pop()];
  if (last === undefined) return lower === first;
  let at = lower.startsWith(first) ? first.length : -1;
  for (const part of rest) if (at >= 0) at = lower.includes(part, at) ? lower.indexOf(part, at) + part.length : -1;
  return at >= 0 && lower.slice(at).endsWith(last);
}

/** An `object` pattern may be a name, `NAMESPACE/NAME`, or either of them after `KIND/`. Repairs still happen. */
export function isSilenced({ reason, object }: Finding, silence: Config['silence']): boolean {
  return silence.some((entry) => {
    if (entry.reason !== reason) return false;
    const namespace = object.kind === 'Namespace' ? object.name : object.namespace;
    if (entry.namespace !== undefined && (namespace === undefined || !matches(entry.namespace, namespace)))
      return false;
    const names = [object.name, keyOf(object)].flatMap((name) => [name, `${object.kind}/${name}`]);
    return names.some((name) => matches(entry.object ?? '*', name));
  });
}
