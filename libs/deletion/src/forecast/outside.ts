import { unlisted } from '@tenure/controller';
import type { Identity, Kind } from '@tenure/events';
import type { Unchecked } from '@tenure/findings';
import type { KubeObject, ListOptions, Resource } from '@tenure/kube';
import type { Evidence } from '../read/evidence';
import { deletableKinds } from './inventory';

/** Reads what lies outside one namespace, for its plan. Other plans share the answers through `evidence`. */
export class Outside {
  readonly unchecked: Unchecked[] = [];

  constructor(readonly evidence: Evidence) {}

  /** A refusal is added to `unchecked`. A failure that may pass is thrown, because a deletion must not rest on bad luck. */
  async collect<T>(
    purpose: string,
    type: Resource,
    options: ListOptions,
    pick: (object: KubeObject) => T[],
  ): Promise<T[]> {
    const listed = await this.evidence.collect(purpose, type, options, pick);
    if ('objects' in listed) return listed.objects;
    if (listed.error.errorClass === 'Transient') throw listed.error;
    if (!listed.error.is('KindMissing')) this.unchecked.push(unlisted(type, options.namespace, listed.error));
    return [];
  }

  async list<T extends Identity>(kind: Kind<T>, namespace?: string): Promise<T[]> {
    const { custom, labelSelector, pageSize } = kind;
    const isServed = ({ apiVersion, plural }: Resource): boolean =>
      apiVersion === kind.apiVersion && plural === kind.plural;
    if (custom && !(await deletableKinds(this.evidence)).some(isServed)) return [];
    return this.collect('projected', kind, { namespace, labelSelector, pageSize }, (raw) => [kind.project(raw)]);
  }
}
