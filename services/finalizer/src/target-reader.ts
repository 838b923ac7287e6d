import type { Context } from '@tenure/controller';
import { forbidsDeletion } from '@tenure/deletion/temporal';
import { lookUp } from '@tenure/errors';
import { Namespaces, type TemporalCluster, type TemporalResource } from '@tenure/events';
import { keyOf } from '@tenure/kube';
import { findHome, readOrBlock, type Home, type Read } from './home';
import type { Config } from './manifest';
import { Obstacle } from './obstacle';
import { operatorDeadline } from './operator';
import type { Target } from './target';
import { findTwin, hasNamesake, isLive, listByName } from './twins';

/** Reads the objects on which the deletion of one target depends: its cluster, its namespace and its twins. */
export class TargetReader {
  /** Neither shared nor remembered. */
  readonly live: Read = (kind, id) => lookUp(this.context.api.get(kind, id).then((raw) => kind.project(raw)));

  /** Believes the cache that an object is there, but never that it is gone. */
  readonly cheap: Read = (kind, id) => {
    const seen = this.context.get(kind, id);
    const trusted = seen.state === 'found' && !this.context.gap(kind, id.namespace);
    return trusted ? Promise.resolve(seen) : this.context.confirm(kind, id);
  };

  /** A shared live read when a write may follow. */
  readonly confirmed: Read = (kind, id) => this.context.confirm(kind, id);

  constructor(
    readonly target: Target,
    readonly context: Context,
    readonly settings: Config['temporal'],
  ) {}

  home(read: Read): Promise<Home> {
    return findHome(this.target, read, this.settings.addresses);
  }

  /** How much longer the deletion is left to the operator. */
  operatorWaitMs(home: Home): number {
    return operatorDeadline(this.target, home, this.settings.operatorGrace) - this.context.now();
  }

  /** Whether a live list could be worth its cost. The list is made in any case before anything is deleted. */
  mayHaveTwin(): boolean {
    return this.context.gap(this.target.kind) !== undefined || hasNamesake(this.context, this.target);
  }

  /**
   * A live object that stands for the same thing, from a live list. Throws an Obstacle for one that is being deleted
   * and does not want the data to go with it.
   */
  async liveTwin(cluster: TemporalCluster): Promise<TemporalResource | undefined> {
    const { target } = this;
    const others = (await listByName(target, this.context.api)).filter(({ uid }) => uid !== target.object.uid);
    const among = (namesakes: TemporalResource[]) =>
      findTwin(target, cluster, namesakes, this.live, this.settings.addresses);
    const twin = await among(others.filter(isLive));
    if (twin) return twin;
    for (const other of others) {
      if (!(await among([other])) || !(await this.keepsData(other))) continue;
      const message = `${target.kind.kind} ${keyOf(other)} uses the same data, and does not allow its deletion`;
      const advice = 'Tenure deletes the data once that object has gone.';
      throw new Obstacle('Denied', 'ProtectedByTwin', message, advice);
    }
    return undefined;
  }

  private async keepsData(twin: TemporalResource): Promise<boolean> {
    if (forbidsDeletion(twin)) return true;
    return (await readOrBlock(this.live, Namespaces, { name: twin.namespace ?? '' }))?.ignored === true;
  }
}
