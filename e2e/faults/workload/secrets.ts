import { clusterSecret } from '@tenure/sandbox';
import { OWNERS_LIST } from '../world/fields';
import type { Actor } from './actor';
import { STEADY_NAMESPACE } from './tenancy';

export const SECRETS = ['anchored', 'fleeting', 'untouched'] as const;

/** `fleeting` lists only namespaces that come and go, so it could be emptied. `untouched` has not opted in. */
export async function churnSecret({ world, random, rest }: Actor, name: (typeof SECRETS)[number], names: string[]) {
  const chosen = random.shuffle(names).slice(0, name === 'fleeting' ? 2 : 4);
  const namespaces = name === 'fleeting' ? chosen : random.shuffle([...chosen, STEADY_NAMESPACE]);
  const config = { bearerToken: world.argoToken };
  const annotations = {
    [OWNERS_LIST]: namespaces.join(),
    'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ stringData: { config } }),
    ...(name !== 'untouched' && { 'tenure.dev/prune': 'missing' }),
  };
  const secret = clusterSecret('argocd', name, { namespaces, config, annotations });
  await world.create(secret);
  if (await rest(6000, 25_000)) await world.remove(secret);
}
