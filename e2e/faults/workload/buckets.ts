// Buckets of a provider like Crossplane's, whose finalizer guards something in a cloud. Each has a name of its own.
import { condition, namespace } from '@tenure/sandbox';
import { accountWith, workload } from '../../support/operators';
import { object } from '../../support/stuck';
import type { Random } from '../random';
import { BUCKET_API as API, FATE, isListed, type Fate } from '../world/ledger';
import type { Stored } from '../world/history';
import type { World } from '../world/world';
import type { Actor } from './actor';

const HOME = 'storage';
const FINALIZER = 'finalizer.managedresource.crossplane.io';
const FATES: Fate[] = ['cleaned', 'cleaned', 'cleaned', 'stripped', 'failed', 'stripped first', 'retained'];

/** The provider's Deployment and rights, by which Tenure sees that it runs. */
export async function stageProvider(world: World) {
  const name = 'provider-aws-s3';
  const rules = [{ apiGroups: [API.split('/')[0]], resources: ['buckets', 'buckets/status'], verbs: ['*'] }];
  const deployment = workload(HOME, name, { account: name });
  for (const each of [namespace(HOME), ...accountWith(HOME, name, rules), deployment]) await world.create(each);
  await world.patch(deployment, { status: deployment.status }, 'status');
}

function report(world: World, bucket: Stored, ready: 'Available' | 'Deleting', synced = true) {
  const conditions = [
    condition('Ready', ready === 'Available', ready),
    condition('Synced', synced, synced ? 'ReconcileSuccess' : 'ReconcileError'),
  ];
  return world.patch(bucket, { status: { conditions } }, 'status');
}

/**
 * Resolves once Tenure has stored that the bucket exists, or `signal` aborts. Nothing can record an object that comes
 * and goes within one outage.
 */
export async function makeBucket(world: World, name: string, fate: Fate, signal?: AbortSignal) {
  const annotations = { 'crossplane.io/external-name': name, [FATE]: fate };
  const spec = { managementPolicies: fate === 'retained' ? ['Observe'] : ['*'] };
  const metadata = { namespace: HOME, name, annotations, finalizers: [FINALIZER] };
  const bucket: Stored = await world.create(object(API, 'Bucket', metadata, { spec }));
  await report(world, bucket, 'Available');
  // A status that was written in the same second as the deletion began would count as the provider's answer to that.
  const settledAt = Date.now() + 1100;
  const isKnown = () => fate === 'retained' || isListed(world.history, bucket.metadata.uid);
  await world.history.until(() => isKnown() && Date.now() > settledAt, signal);
  return bucket;
}

/** Deletes the bucket's object as its fate says. Only a `cleaned` one is deleted in the cloud. */
export async function endBucket(world: World, bucket: Stored, wait: () => Promise<unknown> = async () => undefined) {
  const fate: Fate = bucket.metadata.annotations[FATE];
  const removeFinalizer = () => world.patch(bucket, { metadata: { finalizers: null } });
  await (fate === 'stripped first' ? removeFinalizer() : world.remove(bucket));
  if (fate === 'cleaned' || fate === 'failed') await report(world, bucket, 'Deleting', fate === 'cleaned');
  await wait();
  await (fate === 'stripped first' ? world.remove(bucket) : removeFinalizer());
}

/** The buckets that Tenure knows of, and that no actor has begun to delete. */
const stock: Stored[] = [];

/** Call it before the first fault too, so that there are buckets to delete while Tenure can learn of no new one. */
export async function stockBuckets(world: World, random: Random, count: number, signal: AbortSignal) {
  const make = () => makeBucket(world, `bucket-${random.between(0, 1e9)}`, random.pick(FATES), signal);
  stock.push(...(await Promise.all(Array.from({ length: count }, make))));
}

export async function deleteBucket({ world, random, rest }: Actor) {
  const bucket = (await rest(200, 1500)) && stock.shift();
  if (bucket) await endBucket(world, bucket, () => rest(0, random.pick([2, 1500])));
}
