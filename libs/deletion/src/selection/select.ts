// Which namespaces a pattern chooses. A name and a creation time cannot be changed, so they choose. Labels and
// annotations can be set by people who may not delete a namespace, so they can only take one out.
import { hasIgnoreAnnotation, IGNORE_ANNOTATION, Namespaces } from '@tenure/events';
import type { KubeObject, KubeReader } from '@tenure/kube';
import { counted, formatDuration } from '@tenure/text';
import { refusalByName } from '../forecast/decide/refusals';
import { keepingOf, type Keeping } from './keep-until';
import { matchesPattern } from './pattern';

export interface Selection {
  match: string;
  /** In milliseconds. */
  olderThan?: number | undefined;
  /** A label selector, which the API server evaluates. */
  selector?: string | undefined;
  max: number;
}

/** A namespace that is left alone, although it matches. */
export interface Spared {
  name: string;
  uid: string;
  reason: Keeping['reason'] | 'Protected' | 'Ignored' | 'NotOwned' | 'Noticed';
  /** Whole sentences, which follow its name. */
  message: string;
}

export interface Selected {
  chosen: KubeObject[];
  spared: Spared[];
  /** Set if there are more than `max`. Nothing may then be deleted. */
  refusal: string | undefined;
}

/** Why an annotation keeps this object from being deleted, if one does. */
export function protectionOf(object: KubeObject, now: number): Pick<Spared, 'reason' | 'message'> | undefined {
  if (hasIgnoreAnnotation(object)) return { reason: 'Ignored', message: `It is annotated ${IGNORE_ANNOTATION}.` };
  return keepingOf(object, now);
}

/** Why no teardown may delete this namespace, as far as its own metadata says. */
export function sparingOf(namespace: KubeObject, now: number, home?: string): ReturnType<typeof protectionOf> {
  const message = refusalByName(namespace.metadata.name, { namespace: home });
  return message ? { reason: 'Protected', message } : protectionOf(namespace, now);
}

export const describeSelection = ({ match, olderThan, selector }: Selection): string =>
  [match, olderThan && `older than ${formatDuration(olderThan)}`, selector && `labelled ${selector}`]
    .filter(Boolean)
    .join(', ');

/** `namespaces` have passed the label selector already. `home` is Tenure's own namespace, if that is known. */
export function choose(namespaces: KubeObject[], selection: Selection, now: number, home?: string): Selected {
  const { match, olderThan, max } = selection;
  const [chosen, spared]: [KubeObject[], Spared[]] = [[], []];
  for (const namespace of namespaces) {
    const { name, uid, creationTimestamp } = namespace.metadata;
    const isOldEnough = olderThan === undefined || now - Date.parse(creationTimestamp) >= olderThan;
    if (!matchesPattern(match, name) || !isOldEnough) continue;
    const protection = sparingOf(namespace, now, home);
    if (protection) spared.push({ name, uid, ...protection });
    else chosen.push(namespace);
  }
  // One that is Terminating already is only waited for.
  const live = chosen.filter(({ metadata }) => !metadata.deletionTimestamp).length;
  const refusal = `${counted(live, 'namespace')} match ${describeSelection(selection)}, and the limit is ${max}. Nothing was deleted.`;
  return { chosen, spared, refusal: live > max ? refusal : undefined };
}

export const listNamespaces = (api: KubeReader, labelSelector?: string): Promise<KubeObject[]> =>
  api.list(Namespaces, { labelSelector, metadataOnly: true });

export async function selectNamespaces(api: KubeReader, selection: Selection, home?: string): Promise<Selected> {
  const namespaces = await listNamespaces(api, selection.selector);
  // The answer has just set the clock.
  return choose(namespaces, selection, api.now(), home);
}
