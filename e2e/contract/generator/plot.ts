import { groupOf, type Resource } from '@tenure/kube';
import type { Manifest } from '@tenure/sandbox';
import { Random } from '../../faults/random';
import { K, manifest, nameOf } from '../kinds';
import type { Controller, Dependent, Script, Thing } from '../world';

/** The clean-up of `held` needs `needed`. */
export interface Need {
  held: Manifest;
  needed: Manifest;
  /** The objects that name the need. If there are none, only the controller knows of it. */
  evidence: Manifest[];
}

/** An owner or a deployer. */
export interface Parent {
  object: Manifest;
  /** Its controller deletes its children, or may be thought to, whatever the propagation policy. */
  prunes: boolean;
}

/** All that a seed decides: the objects, how their controllers behave, who deletes the namespace and with which flags. */
export class Plot implements Script {
  readonly random: Random;
  /** The namespace that is deleted, and one that belongs to others. */
  readonly name: string;
  readonly elsewhere: string;
  readonly namespace: Manifest;
  readonly neighbour: Manifest;
  /** What was generated, in words. */
  readonly features: string[] = [];
  readonly objects: Manifest[] = [];
  /** Kinds that only this plot has. */
  readonly kinds: Resource[] = [];
  /** Operators and policies that all plots on one cluster share. */
  readonly installed = new Map<string, Manifest>();
  readonly controllers: Controller[] = [];
  readonly things: Thing[] = [];
  readonly dependents: Dependent[] = [];
  readonly needs: Need[] = [];
  readonly owners = new Map<Manifest, Manifest>();
  readonly parents = new Map<Manifest, Parent>();
  /** Objects that an owner or deployer may still adopt, in groups that belong together. */
  loose: Manifest[][] = [];
  /** The ServiceAccount that deletes the namespace, and the API group that it may not list. Default: an administrator. */
  caller: { account: Manifest; hiddenGroup?: string } | undefined;
  readonly flags = { allowBreakage: false, allowUnchecked: false };
  /** Why a refusal would be right. With none, the namespace must go. */
  readonly hazards: string[] = [];
  /** What can make a deletion hang, and cannot be learnt from the cluster with the caller's rights. */
  readonly blindSpots: string[] = [];
  private named = 0;

  /** `copy` tells apart the stagings of one seed on one cluster. It changes names, and nothing else. */
  constructor(
    readonly seed: number,
    copy: string,
  ) {
    this.random = new Random(`contract ${seed}`);
    this.name = `pr-${seed}${copy}`;
    this.elsewhere = `shop-${seed}${copy}`;
    this.namespace = this.add(K.Namespace, this.name);
    this.neighbour = this.add(K.Namespace, this.elsewhere);
  }

  /** A name that no other object on the cluster has. */
  unique(stem: string) {
    return `${stem}${++this.named}-${this.name}`;
  }

  add(type: Resource, name: string, fields = {}, namespace = this.name) {
    const object = manifest(type, namespace, name, fields);
    this.objects.push(object);
    return object;
  }

  held(type: Resource, name: string, finalizer: string, fields = {}, namespace = this.name) {
    const object = this.add(type, name, fields, namespace);
    object.metadata.finalizers = [finalizer];
    return object;
  }

  secret(stem: string) {
    return this.add(K.Secret, this.unique(stem), { data: { key: btoa('not a real key') } });
  }

  install(objects: Manifest[]) {
    for (const object of objects) this.installed.set(nameOf(object), object);
  }

  thing(thing: Thing) {
    this.things.push(thing);
    return thing;
  }

  own(owner: Manifest, child: Manifest) {
    this.owners.set(child, owner);
    this.parents.set(child, { object: owner, prunes: owner.metadata.finalizers !== undefined });
  }

  /** A hazard that `--allow-breakage` accepts. */
  breakage(what: string) {
    if (!this.flags.allowBreakage) this.hazards.push(what);
  }

  ancestors(object: Manifest): Parent[] {
    const parent = this.parents.get(object);
    return parent ? [parent, ...this.ancestors(parent.object)] : [];
  }

  isInside(object: Manifest) {
    return object.metadata.namespace === this.name;
  }

  /** Whether the caller may read all of these objects. */
  sees(objects: Manifest[]) {
    const { caller } = this;
    return !caller || objects.every((each) => this.isInside(each) && groupOf(each.apiVersion) !== caller.hiddenGroup);
  }
}

export function mark(object: Manifest, field: 'labels' | 'annotations', values: Record<string, string>) {
  object.metadata[field] = { ...(object.metadata[field] as object), ...values };
}
