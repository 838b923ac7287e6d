import { pause } from '@tenure/async';
import type { KubeClient, KubeObject } from '@tenure/kube';
import { waitFor } from '@tenure/programs';
import type { Temporal } from '../servers/temporal';
import type { ServiceName } from '../servers/tenure';
import {
  clusterSecret,
  namespace,
  temporalCluster,
  temporalNamespace,
  tenant,
  TENANT_LABEL,
  tenantStatus,
  volume,
} from './builders';
import { apply, patch, read, remove, type Reference } from './objects';

/** One of the four production incidents that Tenure exists for, staged except for the step that causes it. */
export interface Incident {
  title: string;
  service: ServiceName;
  /** The reason that its repair is recorded under. */
  reason: string;
  /** Causes the incident, and resolves to a description of it. */
  strike(): Promise<string>;
  /** Reads from the cluster whether the incident has healed. */
  look(): Promise<{ healed: boolean; state: string }>;
}

/** What Tenure's `temporal.addresses` must hold for the incidents to heal. */
export const incidentAddresses = (temporal: Temporal): Record<string, string> => ({
  'workflows/prod': temporal.address,
});

/** Resolves to the first value that is not `undefined`. */
export function poll<T>(
  what: string,
  check: () => Promise<T | undefined> | T | undefined,
  withinMs = 60_000,
): Promise<T> {
  const timeoutError = (): Error => new Error(`waited ${withinMs / 1000} s for ${what}`);
  return waitFor(check, { withinMs, intervalMs: 10, timeoutError });
}

/**
 * Deleting a namespace takes Kubernetes 5 s. This function waits that out while a finalizer holds the namespace, and
 * returns a function that removes the finalizer, so that the namespace goes at once.
 */
async function namespaceAboutToGo(client: KubeClient, target: Reference): Promise<() => Promise<void>> {
  const { name } = target.metadata;
  const state = () => read<KubeObject & { spec: { finalizers?: string[] } }>(client, target);
  await patch(client, target, { metadata: { finalizers: ['sandbox.tenure.dev/hold'] } });
  await remove(client, target);
  while ((await state())?.spec.finalizers?.length) await pause(200);
  return async () => {
    await patch(client, target, { metadata: { finalizers: null } });
    await poll(`namespace ${name} to go`, async () => ((await state()) ? undefined : true));
  };
}

async function deadNamespace(client: KubeClient): Promise<Incident> {
  const annotations = { 'tenure.dev/prune': 'missing' };
  const [, , doomed, secret] = await apply(
    client,
    namespace('argocd'),
    namespace('web'),
    namespace('ci-40'),
    clusterSecret('argocd', 'in-cluster', { namespaces: ['web', 'ci-40'], annotations }),
  );
  const letGo = await namespaceAboutToGo(client, doomed);
  return {
    title: 'Dead namespace',
    service: 'namespace',
    reason: 'ManagedNamespaceMissing',
    strike: () => letGo().then(() => "CI deletes ci-40, which fails Argo CD's next sync of the whole cluster"),
    async look() {
      const listed = Buffer.from(
        (await read<{ data: { namespaces: string } }>(client, secret))?.data.namespaces ?? '',
        'base64',
      ).toString();
      return { healed: listed === 'web', state: `Secret argocd/in-cluster lists ${listed}` };
    },
  };
}

async function stuckFinalizer(client: KubeClient, temporal: Temporal): Promise<Incident> {
  await temporal.cli('operator', 'namespace', 'create', '--namespace', 'orders');
  const [, , orders] = await apply(
    client,
    namespace('workflows'),
    temporalCluster('workflows', 'prod', { ready: false }),
    temporalNamespace('workflows', 'orders', { cluster: 'prod' }),
  );
  return {
    title: 'Stuck finalizer',
    service: 'finalizer',
    reason: 'DeletionPending',
    strike: () =>
      remove(client, orders).then(() => 'A TemporalNamespace is deleted while its TemporalCluster is not Ready'),
    async look() {
      const held = await read(client, orders);
      if (held)
        return {
          healed: false,
          state: `workflows/orders is held by ${held.metadata.finalizers?.join(', ') ?? 'nothing'}`,
        };
      const listed = JSON.parse(await temporal.cli('operator', 'namespace', 'list', '-o', 'json')) as {
        namespaceInfo: { name: string };
      }[];
      const healed = !listed.some(({ namespaceInfo }) => namespaceInfo.name === 'orders');
      return {
        healed,
        state: `workflows/orders is gone from Kubernetes, ${healed ? 'and from Temporal' : 'but Temporal still has it'}`,
      };
    },
  };
}

async function staleStatus(client: KubeClient): Promise<Incident> {
  const [owner] = await apply(client, tenant('acme'));
  const [, doomed] = await apply(
    client,
    namespace('acme-shop', { tenant: owner }),
    namespace('ci-41', { tenant: owner }),
  );
  await patch(client, owner, { status: tenantStatus(['acme-shop', 'ci-41']) }, { subresource: 'status' });
  const letGo = await namespaceAboutToGo(client, doomed);
  return {
    title: 'Stale status',
    service: 'tenant-status',
    reason: 'TenantStatusStale',
    strike: () => letGo().then(() => "CI deletes ci-41, and Capsule leaves it in the Tenant's status"),
    async look() {
      const status = (
        await read<{ status: { size: number; namespaces: string[]; spaces: { name: string }[] } }>(client, owner)
      )?.status;
      const names = [
        ...new Set([...(status?.namespaces ?? []), ...(status?.spaces ?? []).map(({ name }) => name)]),
      ].join(',');
      return {
        healed: names === 'acme-shop' && status?.size === 1,
        state: `Tenant acme lists ${names} (size ${status?.size ?? 0})`,
      };
    },
  };
}

async function unlabelledVolume(client: KubeClient): Promise<Incident> {
  const [owner] = await apply(client, tenant('globex', { status: tenantStatus([]) }));
  const data = volume('data-1', { claim: { namespace: 'globex-db', name: 'data' } });
  await apply(client, namespace('globex-db', { tenant: owner }));
  return {
    title: 'Unlabelled volume',
    service: 'pv-label',
    reason: 'VolumeUnlabelled',
    strike: () => apply(client, data).then(() => "A volume is made before its Tenant's status lists the namespace"),
    async look() {
      const label = (await read(client, data))?.metadata.labels?.[TENANT_LABEL];
      return {
        healed: label === 'globex',
        state: `PersistentVolume data-1 ${label ? `is labelled for Tenant ${label}` : 'has no tenant label'}`,
      };
    },
  };
}

export function stageIncidents(client: KubeClient, temporal: Temporal): Promise<Incident[]> {
  return Promise.all([
    deadNamespace(client),
    stuckFinalizer(client, temporal),
    staleStatus(client),
    unlabelledVolume(client),
  ]);
}
