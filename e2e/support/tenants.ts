import { encodeEvent, encodeToken, eventFor, type Kind } from '@tenure/events';
import { namespace, tenant, type Applied, type Extras, type Manifest } from '@tenure/sandbox';
import { testCrds } from './crds';
import type { Installation } from './installation';
import type { Fault, Intercept } from './proxy';
import type { Sandbox } from './sandbox';
import { openEvents } from './stream';
import { eventually, uniqueName } from './waiting';

export const nameOf = (object) => object.metadata.name;

/** Faults for a proxy to show, by `METHOD LAST-TWO/PARTS-OF-THE-PATH`. */
export class Faults extends Map<string, () => Fault | Promise<Fault>> {
  intercept: Intercept = ({ method, path }) => this.get(`${method} ${path.split('/').slice(-2).join('/')}`)?.();
}

/** Publishes what the watcher would if `object` were in the cluster. A running watcher soon corrects that, so freeze it. */
export async function forge(sandbox: Sandbox, prefix: string, kind: Kind, object, type?: 'deleted') {
  const { namespace, name } = object.metadata;
  const tail = [kind.token, 'object', ...[namespace ?? [], name].flat().map(encodeToken)].join('.');
  const payload = encodeEvent({ event: eventFor(kind, object, type), time: Date.now(), origin: 'watch' });
  await (await openEvents(sandbox, prefix)).publish(tail, payload.toString());
}

/** Runs `use` while the watcher publishes and corrects nothing. */
export function frozen<T>(tenure: Installation, use: () => Promise<T>) {
  const watcher = tenure.service('watcher');
  watcher.freeze();
  return use().finally(() => watcher.thaw());
}

/** Runs `use` under another Tenant CRD, and then puts back the one that the sandbox began with. */
export async function withTenantCrd(sandbox: Sandbox, crd: Manifest, use: () => Promise<void>) {
  await sandbox.cluster.installCrds(crd);
  await use().finally(() => sandbox.cluster.installCrds(testCrds().find((each) => nameOf(each) === nameOf(crd))));
}

/** Staging and reading Tenants, for the specs of both roles. */
export function tenantsIn(sandbox: Sandbox) {
  const join = async (owner: Applied, name = uniqueName('ns'), extras: Extras = {}) =>
    (await sandbox.apply(namespace(name, { tenant: owner, ...extras })))[0];
  const statusOf = async (owner) => (await sandbox.read(owner)).status;
  return {
    join,
    statusOf,

    async tenantOf(size: number, extras: Extras = {}) {
      const [owner] = await sandbox.apply(tenant(uniqueName('tenant'), extras));
      const homes = await Promise.all(Array.from({ length: size }, (_, at) => join(owner, `${nameOf(owner)}-${at}`)));
      return { owner, homes, names: homes.map(nameOf) };
    },

    /** Waits until both lists and `size` agree on exactly these names. */
    lists: (owner, names: string[]) =>
      eventually(async () => {
        const status = await statusOf(owner);
        expect(status?.namespaces ?? []).toEqual(names.toSorted());
        expect((status?.spaces ?? []).map(({ name }) => name).sort()).toEqual(names.toSorted());
        expect(status?.size).toBe(names.length);
        return status;
      }),

    /** Deletes an empty namespace without the five seconds that the namespace controller waits. */
    async vanish(home) {
      await sandbox.remove(home);
      await sandbox.client.request('update', {
        action: 'finalize a namespace',
        method: 'PUT',
        path: `/api/v1/namespaces/${nameOf(home)}/finalize`,
        body: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: nameOf(home) }, spec: { finalizers: [] } },
      });
    },
  };
}
