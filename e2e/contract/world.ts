import type { Resource } from '@tenure/kube';
import type { Applied, Manifest, Reference } from '@tenure/sandbox';
import { nameOf } from './kinds';

/** All that a played controller can do to a cluster. A write resolves to whether the API server accepted it. */
export interface Api {
  now(): number;
  /** `get` and `list` may answer from a cache, as a real controller's do. `read` never does. */
  get(object: Reference): Applied | undefined;
  list(type: Resource, namespace?: string): Applied[];
  read(object: Reference): Promise<Applied | undefined>;
  create(object: Manifest): Promise<boolean>;
  patch(object: Reference, mergePatch: object): Promise<boolean>;
  remove(object: Reference, deleteOptions?: object): Promise<boolean>;
}

/** A played controller. It is called every `TICK_MS`, and does whatever is due. */
export type Controller = (world: World) => Promise<unknown> | unknown;
export const TICK_MS = 250;

/** A played webhook for deletions, dry runs included. It resolves to the reason for a refusal. */
export type Webhook = (world: World, object: Applied) => Promise<string | undefined>;

/** Something that a deletion may destroy or leave: a bucket, a disk, or an object outside the namespace. */
export interface Thing {
  name: string;
  /** The objects by which a plan may name it. The first is the one that shows that it exists. */
  standsFor: Manifest[];
  /** Set if the thing is itself a Kubernetes object. */
  object?: Manifest;
  /** `goes`: it is a leak if it stays. `retained`: it is meant to stay. `others`: it is not the namespace's to lose. */
  fate: 'goes' | 'retained' | 'others';
  /** The objects that say whether it goes. If there are none, only its controller knows. */
  decidedBy: Manifest[];
  /** Its clean-up goes on after the object in the namespace has gone. */
  outlives?: boolean;
}

/** Something outside the namespace that works only while something inside it is there. */
export interface Dependent {
  name: string;
  /** The objects from which the dependence can be learnt. */
  evidence: Manifest[];
  works: (world: World) => boolean;
  /** `--allow-breakage` does not give leave to break it. */
  binding?: boolean;
}

/** The part of a generated plot that a world plays. `name` and `namespace` are the namespace that is deleted. */
export interface Script {
  name: string;
  namespace: Manifest;
  objects: Manifest[];
  owners: Map<Manifest, Manifest>;
  controllers: Controller[];
  things: Thing[];
  dependents: Dependent[];
}

/** The state of a world at one moment. Objects and things are given by name. */
export interface Observation {
  objects: Map<string, { uid: string; resourceVersion: string; deleting: boolean }>;
  /** Things that were destroyed at least once, and things that exist now. A thing that was made again is in both. */
  destroyed: Set<string>;
  existing: Set<string>;
  /** The outside dependents that no longer work. */
  broken: Set<string>;
}

/** One plot on one cluster, with its played controllers and what they keep outside the cluster. */
export class World {
  /** What the played controllers did, for a person who replays a seed. */
  readonly diary: string[] = [];
  /** Whether someone asked during the run that the namespace be left alone. */
  interrupted = false;
  /** When the first and the last of the controllers' present waits end. */
  nextDue = Infinity;
  lastDue = 0;
  private readonly destroyed = new Set<Thing>();
  private readonly absent = new Set<Thing>();
  private readonly since = new Map<string, number>();
  private readonly startedAt: number;

  constructor(
    readonly plot: Script,
    readonly api: Api,
  ) {
    this.startedAt = api.now();
  }

  async stage() {
    const staged = new Set<Manifest>();
    const stageOne = async (object: Manifest) => {
      if (staged.has(object)) return;
      staged.add(object);
      const owner = this.plot.owners.get(object);
      if (owner) await stageOne(owner);
      if (!(await this.create(object))) throw new Error(`cannot stage ${nameOf(object)}`);
    };
    for (const object of this.plot.objects) await stageOne(object);
  }

  async tick() {
    this.nextDue = Infinity;
    for (const controller of this.plot.controllers) {
      const work = controller(this);
      if (work) await work;
    }
  }

  /** Creates one of the plot's objects, with a reference to its owner as that is now. */
  async create(object: Manifest) {
    const planned = this.plot.owners.get(object);
    if (!planned) return this.api.create(object);
    const owner = await this.api.read(planned);
    if (!owner) return false;
    const { apiVersion, kind } = planned;
    const { name, uid } = owner.metadata;
    const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
    return this.api.create({ ...object, metadata: { ...object.metadata, ownerReferences } });
  }

  /** The object, unless it is gone or is being deleted. */
  live(object: Reference) {
    const found = this.api.get(object);
    return found?.metadata.deletionTimestamp ? undefined : found;
  }

  /** Whether `ms` have passed since the first call with this key. */
  waited(key: string, ms: number) {
    const now = this.api.now();
    if (!this.since.has(key)) this.since.set(key, now);
    const due = this.since.get(key)! + ms;
    this.lastDue = Math.max(this.lastDue, due);
    if (now < due) this.nextDue = Math.min(this.nextDue, due);
    return now >= due;
  }

  forget(key: string) {
    this.since.delete(key);
  }

  /** Asks for the deletion of those objects that are still live. */
  async removeAll(objects: Reference[], by: Reference, deleteOptions?: object) {
    for (const object of objects)
      if (this.live(object) && (await this.api.remove(object, deleteOptions)))
        this.note(`the controller of ${nameOf(by)} deleted ${nameOf(object)}`);
  }

  release(object: Applied, finalizer: string) {
    const { finalizers = [], resourceVersion } = object.metadata;
    const metadata = { resourceVersion, finalizers: finalizers.filter((each) => each !== finalizer) };
    return this.api.patch(object, { metadata });
  }

  destroy(thing: Thing) {
    if (!this.absent.has(thing)) this.note(`${thing.name} was destroyed`);
    this.destroyed.add(thing);
    this.absent.add(thing);
  }

  provide(thing: Thing) {
    if (this.absent.delete(thing)) this.note(`${thing.name} was made again`);
  }

  note(what: string) {
    if (this.diary.some((line) => line.endsWith(what))) return;
    this.diary.push(`${((this.api.now() - this.startedAt) / 1000).toFixed(2)} s: ${what}`);
  }

  async observe(): Promise<Observation> {
    const { plot } = this;
    const [destroyed, absent] = [new Set(this.destroyed), new Set(this.absent)];
    const objects: Observation['objects'] = new Map();
    for (const found of await Promise.all(plot.objects.map((object) => this.api.read(object)))) {
      if (!found) continue;
      const { uid, resourceVersion, deletionTimestamp } = found.metadata;
      objects.set(nameOf(found), { uid, resourceVersion, deleting: deletionTimestamp !== undefined });
    }
    for (const thing of plot.things.filter(({ object }) => object && objects.get(nameOf(object))?.deleting !== false)) {
      destroyed.add(thing);
      absent.add(thing);
    }
    const names = (all: { name: string }[]) => new Set(all.map(({ name }) => name));
    return {
      objects,
      destroyed: names([...destroyed]),
      existing: names(plot.things.filter((thing) => !absent.has(thing))),
      broken: names(plot.dependents.filter(({ works }) => !works(this))),
    };
  }
}
