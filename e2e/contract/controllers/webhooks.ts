// The played admission webhooks. Each is called only for objects with its label.
import { K } from '../kinds';
import type { Webhook } from '../world';

export const IN_USE = 'crossplane.io/in-use';
export const DELETION_ATTEMPT = 'usage.crossplane.io/deletion-attempt-with-policy';

/** Like Crossplane's, it records the attempt on the object even if the request is a dry run. */
const usages: Webhook = async ({ api }, object) => {
  const { name, namespace } = object.metadata;
  const users = api
    .list(K.Usage, namespace)
    .filter(({ spec }) => (spec as { of: { resourceRef: { name: string } } }).of.resourceRef.name === name);
  if (users.length === 0) return undefined;
  if (!object.metadata.annotations?.[DELETION_ATTEMPT])
    await api.patch(object, { metadata: { annotations: { [DELETION_ATTEMPT]: 'Background' } } });
  return `This resource is in-use by ${users.length} usage(s), including the Usage "${users[0].metadata.name}".`;
};

export const WEBHOOKS: Record<string, { label: string; code: number; review: Webhook }> = {
  'nousages.protection.crossplane.io': { label: IN_USE, code: 409, review: usages },
  'retention.example.com': {
    label: 'example.com/legal-hold',
    code: 400,
    review: async () => 'this object is under a legal hold',
  },
};
