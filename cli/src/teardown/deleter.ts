import { backoffMs, pause } from '@tenure/async';
import { classify } from '@tenure/errors';
import { Namespaces, Tenants } from '@tenure/events';
import type { KubeClient, KubeObject, Resource } from '@tenure/kube';
import type { Step } from '@tenure/deletion';

const TRIES = 4;

interface DeleteOptions {
  propagationPolicy?: 'Orphan' | 'Background';
  preconditions?: { resourceVersion: string };
}

/** Resolves also if the object has gone already. Throws a Conflict if another has taken its name. */
async function send(
  client: KubeClient,
  type: Resource,
  { metadata }: KubeObject,
  options: DeleteOptions,
  dryRun: boolean,
): Promise<void> {
  const { name, namespace, uid } = metadata;
  if (!uid) throw new TypeError(`${type.kind} ${name} has no UID`);
  for (let attempt = 1; ; attempt++) {
    try {
      const guarded = { ...options, preconditions: { ...options.preconditions, uid } };
      return await client.delete(type, { name, namespace }, guarded, { dryRun });
    } catch (thrown) {
      const error = classify(thrown);
      if (error.errorClass === 'Gone') return;
      if (error.errorClass !== 'Transient' || attempt === TRIES) throw error;
      await pause(backoffMs(attempt, error));
    }
  }
}

/** The dry run of a Tenant's deletion. */
export const tryDeletingTenant = (client: KubeClient, tenant: KubeObject): Promise<void> =>
  send(client, Tenants, tenant, {}, true);

/**
 * Throws a Conflict if the Tenant has changed since it was read, because Capsule deletes every namespace that its status
 * lists. With `orphan`, the garbage collector spares a namespace that has joined the Tenant in the last moment.
 */
export function deleteTenant(client: KubeClient, tenant: KubeObject, orphan: boolean): Promise<void> {
  const preconditions = { resourceVersion: tenant.metadata.resourceVersion };
  return send(client, Tenants, tenant, { preconditions, propagationPolicy: orphan ? 'Orphan' : 'Background' }, false);
}

/**
 * The only code that deletes a namespace or what is in one. It is bound to one namespace, and every request names the
 * UID that was planned, so a request can be repeated and never reaches a later object of the same name.
 */
export class Deleter {
  constructor(
    private readonly client: KubeClient,
    private readonly namespace: KubeObject,
    private readonly dryRun: boolean,
  ) {}

  async deleteObject({ item: { type, object }, action }: Pick<Step, 'item' | 'action'>): Promise<void> {
    const { name } = this.namespace.metadata;
    if (!type.namespaced || object.metadata.namespace !== name)
      throw new TypeError(`${type.kind} ${object.metadata.name} is not in namespace ${name}`);
    await send(
      this.client,
      type,
      object,
      { propagationPolicy: action === 'orphan' ? 'Orphan' : 'Background' },
      this.dryRun,
    );
  }

  deleteNamespace(): Promise<void> {
    return send(this.client, Namespaces, this.namespace, {}, this.dryRun);
  }
}
