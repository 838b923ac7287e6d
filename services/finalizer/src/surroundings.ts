import { lookUp } from '@tenure/errors';
import { Namespaces, type TemporalCluster, type TemporalResource } from '@tenure/events';
import { keyOf } from '@tenure/kube';
import type { Config, Inspection } from '@tenure/runtime';
import { findHome, readOrBlock, type Home, type Read } from './home';
import { Obstacle } from './obstacle';
import { operatorDeadline } from './operator';
import type { Subject } from './subject';
import { findTwin, hasNamesake, isLive, listByName } from './twins';

/** The Kubernetes objects around one subject. */
export class Surroundings {
  /** Neither shared nor remembered. */
  readonly live: Read = (kind, id) => lookUp(this.view.api.get(kind, id).then((raw) => kind.project(raw)));

  /** Believes the view that an object is there, but never that it is gone. */
  readonly cheap: Read = (kind, id) => {
    const seen = this.view.get(kind, id);
    const trusted = seen.state === 'found' && !this.view.gap(kind, id.namespace);
    return trusted ? Promise.resolve(seen) : this.view.confirm(kind, id);
  };

  /** A shared live read when a write may follow. */
  readonly confirmed: Read = (kind, id) => this.view.confirm(kind, id);

  constructor(
    readonly subject: Subject,
    readonly view: Inspection,
    readonly settings: Config['temporal'],
  ) {}

  home(read: Read): Promise<Home> {
    return findHome(this.subject, read, this.settings.addresses);
  }

  /** How much longer the deletion is left to the operator. */
  operatorWaitMs(home: Home): number {
    return operatorDeadline(this.subject, home, this.settings.operatorGrace) - this.view.now();
  }

  /** Whether a live list could be worth its cost. The list is made in any case before anything is deleted. */
  mayHaveTwin(): boolean {
    return this.view.gap(this.subject.kind) !== undefined || hasNamesake(this.view, this.subject);
  }

  /**
   * A live object that stands for the same thing, from a live list. Throws an Obstacle for one that is being deleted
   * and does not want the data to go with it.
   */
  async liveTwin(cluster: TemporalCluster): Promise<TemporalResource | undefined> {
    const { subject } = this;
    const others = (await listByName(subject, this.view.api)).filter(({ uid }) => uid !== subject.object.uid);
    const among = (namesakes: TemporalResource[]) =>
      findTwin(subject, cluster, namesakes, this.live, this.settings.addresses);
    const twin = await among(others.filter(isLive));
    if (twin) return twin;
    for (const other of others) {
      if (!(await among([other])) || !(await this.keepsData(other))) continue;
      const message = `${subject.kind.kind} ${keyOf(other)} stands for it too, and does not allow its deletion`;
      const advice = 'Tenure deletes the data once that object has gone.';
      throw new Obstacle('Denied', 'ProtectedByTwin', message, advice);
    }
    return undefined;
  }

  private async keepsData({ allowDeletion, forced, ignored, namespace = '' }: TemporalResource): Promise<boolean> {
    if (!allowDeletion || forced || ignored) return true;
    return (await readOrBlock(this.live, Namespaces, { name: namespace }))?.ignored === true;
  }
}
