import { backoffMs, pause } from '@tenure/async';
import { classify } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import type { KubeClient, KubeObject, Resource } from '@tenure/kube';
import type { Step } from '@tenure/deletion';

const TRIES = 4;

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
    await this.send(type, object, { propagationPolicy: action === 'orphan' ? 'Orphan' : 'Background' });
  }

  deleteNamespace(): Promise<void> {
    return this.send(Namespaces, this.namespace, {});
  }

  /** Resolves also if the object has gone already. Throws a Conflict if another has taken its name. */
  private async send(type: Resource, { metadata }: KubeObject, options: object): Promise<void> {
    const { name, namespace, uid } = metadata;
    if (!uid) throw new TypeError(`${type.kind} ${name} has no UID`);
    for (let attempt = 1; ; attempt++) {
      try {
        const guarded = { ...options, preconditions: { uid } };
        return await this.client.delete(type, { name, namespace }, guarded, { dryRun: this.dryRun });
      } catch (thrown) {
        const error = classify(thrown);
        if (error.errorClass === 'Gone') return;
        if (error.errorClass !== 'Transient' || attempt === TRIES) throw error;
        await pause(backoffMs(attempt, error));
      }
    }
  }
}
