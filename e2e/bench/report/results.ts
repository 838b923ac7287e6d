import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { ROOT } from '../../support/cli';
import { SCENARIOS } from '../scenarios';
import { drawChart } from './chart';
import { number, verdictOf, type Measured } from './rows';
import { parse, render, type Cells, type Tables } from './tables';

interface Result extends Measured {
  scale: number;
  profiled: boolean;
  oldNats: boolean;
  seconds: number;
  machine: string;
}

const MACHINE =
  `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ` +
  `${number(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}`;

/** The latest result of each scenario, in `results.json`, and the table and chart that are made from it. */
export class Results {
  readonly byScenario: Record<string, Result>;
  private readonly file: string;

  constructor(private readonly folder: string) {
    this.file = join(folder, 'results.json');
    this.byScenario = existsSync(this.file) ? JSON.parse(readFileSync(this.file, 'utf8')) : {};
  }

  merge(name: string, result: Omit<Result, 'machine'>) {
    this.byScenario[name] = { ...result, machine: MACHINE };
    writeFileSync(`${this.file}.new`, JSON.stringify(this.byScenario, undefined, 2));
    renameSync(`${this.file}.new`, this.file);
    writeFileSync(join(this.folder, 'table.md'), this.table());
    if (result.curves) writeFileSync(join(this.folder, 'chart.svg'), drawChart(result.curves));
  }

  /** `earlier` has the rows of the scenarios that were not run here. */
  table(earlier: Tables = {}) {
    const results = Object.entries(this.byScenario);
    const measured = results.map(([name, { rows }]) => [
      name,
      rows.map((row): Cells => [row.measure, row.figure, row.target ?? '', verdictOf(row)]),
    ]);
    const titles = Object.entries(SCENARIOS).map(([name, { title }]) => {
      const { scale = 1 } = this.byScenario[name] ?? {};
      return [name, scale < 1 ? `${title}, at scale ${scale}` : title];
    });
    const machines = new Set(results.map(([, { machine }]) => machine));
    const tables = render(Object.fromEntries(titles), { ...earlier, ...Object.fromEntries(measured) });
    return `${tables}\nMeasured on ${[...machines].join(', and on ')}.\n`;
  }
}

export async function publish(results: Results) {
  const unfit = Object.entries(results.byScenario).filter(
    ([, { scale, profiled, oldNats, lacksCapsule }]) => scale < 1 || profiled || oldNats || lacksCapsule,
  );
  if (unfit.length > 0) {
    const names = unfit.map(([name]) => name).join(', ');
    throw new Error(`first run ${names} with TENURE_TEST_CAPSULE set, and without --scale, --profile or --old-nats`);
  }
  const curves = results.byScenario.volumes?.curves;
  const filepath = `${ROOT}docs/performance.md`;
  const page = readFileSync(filepath, 'utf8').replace(
    /(?<=<!-- results -->\n)[^]*(?=<!-- end of results -->)/,
    (published) => `\n${results.table(parse(published))}\n`,
  );
  writeFileSync(filepath, await format(page, { ...(await resolveConfig(filepath)), filepath }));
  if (curves) writeFileSync(`${ROOT}docs/images/latency.svg`, drawChart(curves));
}
