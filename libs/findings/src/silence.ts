import type { Config } from '@tenure/config';
import { keyOf } from '@tenure/kube';
import { isMatch } from 'matcher';
import type { Finding } from './finding';

/** Only `*` is special, and case is ignored. The library would also read `!` and `\`, so those are escaped. */
const matches = (pattern: string, text: string): boolean => isMatch(text, pattern.replace(/[!\\]/g, '\\$&'));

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
