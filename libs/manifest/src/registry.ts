import { configSchemaOf, loadConfig, type Config, type ConfigSources } from '@tenure/config';
import { COMMON_REASONS, linkFindings, type Finding } from '@tenure/findings';
import type * as z from 'zod';
import type { ConfigOf, Manifest, WatchedKind } from './manifest';

type ConfigOfAll<Manifests> = Manifests extends readonly [infer First, ...infer Rest]
  ? ConfigOf<First> & ConfigOfAll<Rest>
  : Config;

/** What follows from the manifests of all services: the configuration's schema, the reasons, the watch plan and the links. */
export class Registry<const Manifests extends readonly Manifest[] = readonly Manifest[]> {
  readonly services: string[];
  /** The services that have reconcilers. */
  readonly reconciling: string[];
  readonly reasons: string[];
  readonly schema: z.ZodType<Config>;

  constructor(private readonly manifests: Manifests) {
    this.services = manifests.map(({ name }) => name);
    this.reconciling = manifests.filter(({ reconciles }) => reconciles).map(({ name }) => name);
    this.reasons = [COMMON_REASONS, ...manifests.map(({ reasons }) => reasons)].flatMap((reasons) =>
      Object.keys(reasons),
    );
    const settings = Object.fromEntries(manifests.flatMap((manifest) => Object.entries(manifest.settings)));
    this.schema = configSchemaOf(this.reconciling, this.reasons, settings);
  }

  loadConfig(sources?: ConfigSources): ConfigOfAll<Manifests> {
    return loadConfig(this.schema, sources) as ConfigOfAll<Manifests>;
  }

  /** The kinds that `service` reads. Without it, those that any service reads or has a subset of. Each is listed once. */
  watchPlan(config: Config, service?: string): WatchedKind[] {
    const { namespaces } = config.watch;
    const plan = this.manifests
      .filter(({ name }) => (service ?? name) === name)
      .flatMap((manifest) => manifest.kinds({ ...config }))
      .flatMap((each) => (service === undefined && 'subset' in each && each.subset ? [each.subset.of, each] : each))
      .map((each) =>
        'namespaces' in each
          ? each
          : { kind: each, namespaces: each.namespaced && namespaces.length > 0 ? namespaces : [undefined] },
      );
    return plan.filter(({ kind }, index) => plan.findIndex((each) => each.kind === kind) === index);
  }

  link(findings: Finding[]): Finding[] {
    return linkFindings(
      findings,
      this.manifests.flatMap(({ links = [] }) => links),
    );
  }
}
