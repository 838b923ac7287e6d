import type { Config } from '@tenure/config';
import type { Kind } from '@tenure/events';
import type { Link, Severity } from '@tenure/findings';
import type * as z from 'zod';

/** A kind, and where the watcher and `doctor` list it. */
export interface WatchedKind {
  kind: Kind;
  /** `undefined` stands for the whole cluster. With no entry, the kind is not watched. */
  namespaces: (string | undefined)[];
  /** It is not a fault if one of these namespaces does not exist. */
  optional?: boolean;
}

/** All that the rest of Tenure knows of a service. It imports no NestJS, so reading it loads none of the service's rules. */
export interface Manifest<Settings extends z.ZodRawShape = z.ZodRawShape, Reason extends string = string> {
  name: string;
  /** False for a service that repairs nothing, and so has no mode. */
  reconciles: boolean;
  /** The service's own top-level keys in the configuration file. */
  settings: Settings;
  /** The reasons of its findings and their causes, each with its usual severity. A reason never changes. */
  reasons: Record<Reason, Severity>;
  /** The kinds that its rules read from the cache. A bare kind is watched wherever `watch.namespaces` says. */
  kinds(config: Config & z.output<z.ZodObject<Settings>>): (Kind | WatchedKind)[];
  /** How its findings explain, or are explained by, those of other rules. */
  links?: Link[];
}

export const defineManifest = <Settings extends z.ZodRawShape, Reason extends string>(
  manifest: Manifest<Settings, Reason>,
): Manifest<Settings, Reason> => manifest;

/** The shared settings and those of one service. */
export type ConfigOf<M> = M extends Manifest<infer Settings> ? Config & z.output<z.ZodObject<Settings>> : never;

/** The planned kinds that one list of `kind` fills: itself, and its subsets. A subset has no list of its own. */
export const filledBy = (kind: Kind, plan: WatchedKind[]): Kind[] =>
  plan.map((each) => each.kind).filter((each) => (each.subset?.of ?? each) === kind);
