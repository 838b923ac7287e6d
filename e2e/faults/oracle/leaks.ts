import type { History, Stored } from '../world/history';
import { entriesIn, FATE, isListed, type Fate } from '../world/ledger';
import type { Accuse } from './safety';

const fateOf = (bucket: Stored): Fate => bucket.metadata.annotations[FATE];
const leaks = (bucket: Stored) => !['cleaned', 'retained'].includes(fateOf(bucket));
/** What an entry says if a fault hid the deletion from Tenure. */
const UNSEEN = /while Tenure was not watching/;

/** Judges the ledger's ConfigMaps by what became of each bucket. */
export class Leaks {
  /** Set once Tenure has recovered from the last fault. It must then see every deletion. */
  calm = false;
  private readonly gone = new Map<string, { bucket: Stored; calm: boolean }>();
  private readonly entered = new Set<string>();

  constructor(
    private readonly history: History,
    private readonly accuse: Accuse,
  ) {
    history.listeners.push((change) => {
      if (change.plural === 'buckets' && !change.after)
        this.gone.set(change.before.metadata.name, { bucket: change.before, calm: this.calm });
      if (change.plural === 'configmaps' && change.key.includes('-ledger-')) this.judge();
    });
  }

  get figures() {
    const gone = [...this.gone.values()].map(({ bucket }) => bucket);
    const cleaned = gone.filter((bucket) => fateOf(bucket) === 'cleaned');
    const unseen = cleaned.filter(({ metadata }) => this.entered.has(metadata.name));
    return { leaks: gone.filter(leaks).length, cleanDeletions: cleaned.length, cleanButUnseen: unseen.length };
  }

  /** The names of the buckets that must have an open finding. */
  openNames(): string[] {
    return this.entries().flatMap(({ closed, object }) => (closed ? [] : object.name));
  }

  /** What is not yet right in the ledger. */
  *problems(): Generator<string> {
    const open = this.openNames();
    for (const [name, { bucket }] of this.gone) {
      if (leaks(bucket) && !open.includes(name))
        yield `bucket ${name} leaked (${fateOf(bucket)}), and has no open entry`;
      if (isListed(this.history, bucket.metadata.uid)) yield `bucket ${name} is gone, and still listed as followed`;
    }
    for (const bucket of this.history.all('buckets')) {
      const { name, uid } = bucket.metadata;
      if (open.includes(name)) yield `bucket ${name} exists, and has an open entry`;
      if (fateOf(bucket) !== 'retained' && !isListed(this.history, uid))
        yield `bucket ${name} is not listed as followed`;
    }
  }

  private entries() {
    return entriesIn(this.history).filter(({ object }) => object.kind === 'Bucket');
  }

  private judge() {
    const entries = this.entries();
    const names = entries.map(({ object }) => object.name);
    for (const name of this.entered)
      if (!names.includes(name)) this.accuse('entry-lost', `the entry of bucket ${name} was removed`);
    for (const { object, state, why } of entries) {
      const { name } = object;
      this.entered.add(name);
      if (names.indexOf(name) !== names.lastIndexOf(name)) this.accuse('false-entry', `bucket ${name} has two entries`);
      const { bucket = this.history.get('buckets', `${object.namespace}/${name}`), calm } = this.gone.get(name) ?? {};
      const isExcused = fateOf(bucket) === 'cleaned' && !calm && state === 'unconfirmed' && UNSEEN.test(why);
      if (!leaks(bucket) && !isExcused)
        this.accuse('false-entry', `bucket ${name} was ${fateOf(bucket)}, and has an entry: ${why}`);
    }
  }
}
