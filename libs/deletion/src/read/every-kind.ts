import { unlisted } from '@tenure/controller';
import type { TenureError } from '@tenure/errors';
import type { Unchecked } from '@tenure/findings';
import { preferredResources, qualifiedPlural, type Resource, type Served } from '@tenure/kube';
import type { Evidence, Listed } from './evidence';
import type { Item } from './item';

export interface EveryKind {
  items: Item[];
  /** The kinds that were asked for, whether or not they could be listed. */
  kinds: Served[];
  /** The qualified plurals of the kinds that were listed. */
  read: Set<string>;
  failures: { type: Served; error: TenureError }[];
  /** The group versions that do not answer, so that their kinds are unknown. */
  unavailable: string[];
}

/** Events are left out: they are many, and expire by themselves. */
const isDeletable = ({ verbs, plural, kind }: Served): boolean =>
  verbs.includes('list') && verbs.includes('delete') && !(plural === 'events' && kind === 'Event');

export const mayList = ({ context }: Evidence, type: Resource): boolean =>
  context.policy.readsSensitive || qualifiedPlural(type) !== 'secrets';

/** Calls `list` for each kind that can be deleted, is `wanted`, and may be listed under the read policy. */
export async function listEveryKind(
  evidence: Evidence,
  wanted: (type: Served) => boolean,
  list: (type: Served) => Promise<Listed>,
): Promise<EveryKind> {
  const discovery = await evidence.discovery();
  const kinds = preferredResources(discovery).filter((type) => isDeletable(type) && wanted(type));
  const answers = await Promise.all(
    kinds.filter((type) => mayList(evidence, type)).map(async (type) => ({ type, listed: await list(type) })),
  );
  const all: EveryKind = { items: [], kinds, read: new Set(), failures: [], unavailable: discovery.unavailable };
  const seen = new Set<string>();
  for (const { type, listed } of answers) {
    if ('error' in listed) {
      // A kind that was uninstalled since discovery holds nothing.
      if (!listed.error.is('KindMissing')) all.failures.push({ type, error: listed.error });
      continue;
    }
    all.read.add(qualifiedPlural(type));
    for (const object of listed.objects) {
      // Two API groups may serve one object, as OpenShift does with Roles. The server names its preferred group first.
      const { uid } = object.metadata;
      if (!uid || !seen.has(uid)) all.items.push({ type, object });
      seen.add(uid);
    }
  }
  return all;
}

export const undiscovered = (unavailable: string[]): Unchecked[] =>
  unavailable.map((apiVersion) => ({ what: `every kind in ${apiVersion}`, why: 'its APIService does not answer' }));

/** One entry for each kind that is missing from the items. `namespace` is where they were listed. */
export const gapsIn = ({ failures, unavailable }: EveryKind, namespace: string | undefined): Unchecked[] => [
  ...failures.map(({ type, error }) => unlisted(type, namespace, error)),
  ...undiscovered(unavailable),
];
