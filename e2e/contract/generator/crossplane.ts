// Crossplane's managed resources, Usages and claims.
import type { Manifest } from '@tenure/sandbox';
import { finalizes, REACTION_MS, remaining, remakes } from '../controllers/lifecycle';
import { DELETION_ATTEMPT, IN_USE } from '../controllers/webhooks';
import { K, nameOf } from '../kinds';
import type { World } from '../world';
import { OPERATORS, playedWebhook } from './installed';
import { mark, type Plot } from './plot';

const MANAGED = 'finalizer.managedresource.crossplane.io';
const CLOUD_DELETION_MS = 12_000;

const refTo = ({ apiVersion, kind, metadata: { name } }: Manifest) => ({ apiVersion, kind, name });

const credentials = (secret: Manifest | undefined) => ({
  credentials: secret
    ? { source: 'Secret', secretRef: { name: secret.metadata.name, namespace: secret.metadata.namespace, key: 'key' } }
    : { source: 'IRSA' },
});

function instance(plot: Plot, config: Manifest, secret: Manifest | undefined) {
  const name = plot.unique('db');
  const fate = plot.random.percent(25) ? 'retained' : 'goes';
  const providerConfigRef = { kind: config.kind, name: config.metadata.name };
  const held = plot.held(K.Instance, name, MANAGED, {
    metadata: { annotations: { 'crossplane.io/external-name': name } },
    spec: { providerConfigRef, managementPolicies: [fate === 'retained' ? 'Observe' : '*'] },
  });
  const use = plot.add(K.ProviderConfigUsage, name, {
    metadata: { labels: { 'crossplane.io/provider-config': config.metadata.name } },
    providerConfigRef,
    resourceRef: refTo(held),
  });
  plot.own(held, use);
  const thing = plot.thing({ name: `cloud database ${name}`, standsFor: [held], fate, decidedBy: [held] });
  // The provider does not connect to the cloud to let go of a resource that it only observes.
  const needs = fate === 'retained' ? [] : [config, ...(secret ? [secret] : [])];
  plot.needs.push(...needs.map((needed) => ({ held, needed, evidence: [held, config] })));
  plot.controllers.push(finalizes(held, { thing, needs }), remakes(held, [use]));
  plot.features.push(`${nameOf(held)} (${fate})${secret ? ', whose ProviderConfig names a Secret' : ''}`);
  return { held, use };
}

/** With a `user` it orders two deletions, and without one it is a lock. */
function usage(plot: Plot, used: Manifest, user?: Manifest) {
  plot.install([playedWebhook('nousages.protection.crossplane.io')]);
  const side = (object: Manifest) => {
    const { name, ...type } = refTo(object);
    return { ...type, resourceRef: { name } };
  };
  const held = plot.held(K.Usage, plot.unique('usage'), 'usage.apiextensions.crossplane.io', {
    spec: { of: side(used), replayDeletion: true, ...(user ? { by: side(user) } : { reason: 'Production data' }) },
  });
  mark(used, 'labels', { [IN_USE]: 'true' });
  if (user) plot.own(user, held);
  else {
    plot.hazards.push(`${nameOf(held)} locks ${nameOf(used)}`);
    const works = (world) => world.live(used) !== undefined;
    plot.dependents.push({ name: `the lock on ${nameOf(used)}`, evidence: [held], works });
  }
  const unlabel = (world: World) => world.api.patch(used, { metadata: { labels: { [IN_USE]: null } } });
  plot.controllers.push(
    // The label is Crossplane's, so an object that is made again after its Usage has gone must not keep it.
    (world) => !world.api.get(held) && world.api.get(used)?.metadata.labels?.[IN_USE] && unlabel(world),
    finalizes(held, {
      waitsFor: async (world) => {
        const object = world.api.get(used);
        if (!object) return false;
        await unlabel(world);
        if (object.metadata.annotations?.[DELETION_ATTEMPT]) await world.removeAll([used], held);
        return false;
      },
    }),
  );
  plot.features.push(`${nameOf(held)} of ${nameOf(used)}, ${user ? `by ${nameOf(user)}` : 'as a lock'}`);
}

export function managedResources(plot: Plot) {
  const { random } = plot;
  plot.install(OPERATORS.crossplane);
  const secret = random.percent(60) ? plot.secret('aws-keys') : undefined;
  const config = plot.held(K.ProviderConfig, plot.unique('aws'), 'in-use.crossplane.io', { spec: credentials(secret) });
  const all = Array.from({ length: random.between(1, 3) }, () => instance(plot, config, secret));
  const uses = all.map(({ use }) => use);
  // In a plain deletion the ProviderConfig races with its users. The seed decides who wins.
  const takesMs = random.pick([0, 4 * REACTION_MS]);
  plot.controllers.push(finalizes(config, { takesMs, waitsFor: (world) => remaining(world, uses) }));
  if (random.percent(all.length > 1 ? 60 : 15)) usage(plot, all[0].held, all[1]?.held);
  plot.loose.push([config, ...all.map(({ held }) => held), ...(secret ? [secret] : [])]);
}

/** A claim's composite and managed resource are cluster-scoped. By default the claim goes before they do. */
export function claim(plot: Plot) {
  const { random } = plot;
  plot.install(OPERATORS.crossplane);
  const name = plot.unique('cache');
  const secret = random.percent(50) ? plot.secret('aws-keys') : undefined;
  const compositeDeletePolicy = random.percent(25) ? 'Foreground' : 'Background';
  const config = plot.add(K.ClusterWideConfig, name, { spec: credentials(secret) });
  const labels = {
    'crossplane.io/claim-name': name,
    'crossplane.io/claim-namespace': plot.name,
    'crossplane.io/composite': name,
  };
  const managed = plot.held(K.ReplicationGroup, name, MANAGED, {
    metadata: { labels, annotations: { 'crossplane.io/external-name': name } },
    spec: { deletionPolicy: 'Delete', providerConfigRef: { name } },
  });
  const claimRef = { apiVersion: K.Cache.apiVersion, kind: K.Cache.kind, namespace: plot.name, name };
  const composite = plot.held(K.XCache, name, 'composite.apiextensions.crossplane.io', {
    metadata: { labels },
    spec: { claimRef, resourceRefs: [refTo(managed)] },
  });
  const held = plot.held(K.Cache, name, 'finalizer.apiextensions.crossplane.io', {
    spec: { compositeDeletePolicy, resourceRef: refTo(composite) },
  });
  plot.own(composite, managed);
  const thing = plot.thing({
    name: `cloud cache ${name}`,
    standsFor: [held, composite, managed],
    fate: 'goes',
    decidedBy: [composite, managed],
    outlives: true,
  });
  if (secret) plot.needs.push({ held, needed: secret, evidence: [composite, managed, config] });
  plot.controllers.push(
    finalizes(held, {
      waitsFor: async (world) => {
        await world.removeAll([composite], held, { propagationPolicy: compositeDeletePolicy });
        return compositeDeletePolicy === 'Foreground' && remaining(world, [composite]);
      },
    }),
    finalizes(composite, { takesMs: 0 }),
    finalizes(managed, { thing, needs: secret && [secret], takesMs: CLOUD_DELETION_MS }),
  );
  plot.features.push(`claim ${nameOf(held)} (${compositeDeletePolicy})${secret ? ', with credentials here' : ''}`);
  plot.loose.push([held, ...(secret ? [secret] : [])]);
}
