import { backoffMs } from '@tenure/async';
import { lookUp } from '@tenure/errors';
import { Namespaces, type Kind } from '@tenure/events';
import { permits, qualifiedPlural, type KubeReader } from '@tenure/kube';
import type { PreconditionCheck, Unavailability } from './precondition';

const POLL_MS = 3000;
const LONGEST_RETRY_MS = 30_000;

/** When an event will tell of the change, the timer is only a net. A few quick tries cover discovery's lag behind it. */
function untilEvent(attempt: number, netMs: number): number {
  return attempt <= 5 ? backoffMs(attempt, undefined, { baseMs: 100 }) : netMs;
}

/** `told` says whether CRDs are being watched. If they cannot be, discovery is polled. */
export function kindServed(api: KubeReader, kind: Kind, told: () => boolean, netMs: number): PreconditionCheck {
  return {
    async check() {
      try {
        return (await api.serves(kind))
          ? undefined
          : { state: 'absent', why: `${qualifiedPlural(kind)} (${kind.apiVersion}) are not installed` };
      } catch {
        // Discovery only saves requests. The list will say what is wrong.
        return undefined;
      }
    },
    retryMs: (attempt) => (told() ? untilEvent(attempt, netMs) : POLL_MS),
  };
}

async function isGone(api: KubeReader, name: string): Promise<boolean> {
  return (await lookUp(api.get(Namespaces, { name }))).state === 'absent';
}

/** For a namespace that need not exist, such as Argo CD's. */
export function namespaceExists(api: KubeReader, name: string, told: () => boolean, netMs: number): PreconditionCheck {
  return {
    check: async () =>
      (await isGone(api, name)) ? { state: 'absent', why: `namespace ${name} does not exist` } : undefined,
    retryMs: (attempt) => (told() ? netMs : backoffMs(attempt, undefined, { baseMs: 1000, maxMs: LONGEST_RETRY_MS })),
  };
}

/** One review answers for every kind. An identity with only RoleBindings cannot tell a deleted namespace from a closed one. */
export function namespaceReadable(api: KubeReader, name: string, kinds: Kind[]): PreconditionCheck {
  const shut = (why: string): Unavailability => ({
    state: 'unavailable',
    namespace: name,
    why,
    remedy: `Restore the namespace and Tenure's RoleBinding in it, or take it out of watch.namespaces. The watch resumes by itself.`,
  });
  return {
    async check() {
      try {
        const review = await api.rulesReview(name);
        // An incomplete review, as with a webhook authorizer, cannot show that a right is missing.
        if (!review.incomplete && !kinds.some((kind) => permits(review, 'list', kind))) {
          return shut(`namespace ${name} is deleted, or Tenure may list none of the watched kinds in it`);
        }
        const mayAsk = review.incomplete || permits(review, 'get', Namespaces, name);
        return mayAsk && (await isGone(api, name)) ? shut(`namespace ${name} does not exist`) : undefined;
      } catch {
        // A check that failed says nothing against the namespace. The lists will say what is wrong.
        return undefined;
      }
    },
    retryMs: (attempt) => backoffMs(attempt, undefined, { baseMs: 1000, maxMs: LONGEST_RETRY_MS }),
  };
}
