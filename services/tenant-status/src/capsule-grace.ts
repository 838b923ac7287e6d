import { Inject, Injectable } from '@nestjs/common';
import { pause } from '@tenure/async';
import { CONFIG } from '@tenure/config';
import type { Context, Verdict } from '@tenure/controller';
import * as z from 'zod';
import type { Config } from './manifest';

/** Names, each with the API server's time at which Capsule was first seen to be behind on it. */
const times = z.array(z.tuple([z.string(), z.number()])).default([]);
const memorySchema = z.object({ stale: times, unlisted: times });

export interface Grace {
  /**
   * How long until the grace of the earliest of these names ends. One late name shows that Capsule is not keeping up.
   */
  leftMs(names: readonly string[]): number;
  /** Add this to the verdict, so that every replica counts from the same moment, also after a restart. */
  remembered: Verdict;
}

/** Gives Capsule `tenants.capsuleGrace` to mend a Tenant's status itself. */
@Injectable()
export class CapsuleGrace {
  private readonly graceMs: number;
  private surveyWait: Promise<void> | undefined;

  constructor(@Inject(CONFIG) config: Config) {
    this.graceMs = config.tenants.capsuleGrace;
  }

  /**
   * `names` are all the names that have this fault now. Others are forgotten, so an entry that is written back gets a
   * new grace.
   */
  for(fault: 'stale' | 'unlisted', names: readonly string[], context: Context): Grace {
    if (context.policy.looksOnce) return { leftMs: () => 0, remembered: {} };
    const now = context.now();
    const earlier = new Map(context.recall(memorySchema)?.[fault]);
    const since = new Map(names.map((name) => [name, Math.min(earlier.get(name) ?? now, now)]));
    return {
      leftMs: (some) => Math.max(0, Math.min(...some.map((name) => since.get(name) ?? now)) + this.graceMs - now),
      remembered: { memory: { [fault]: [...since] } },
    };
  }

  /** A command cannot requeue, so it waits here. It has listed everything by now, so one wait serves all Tenants. */
  async waitInSurvey(context: Context): Promise<void> {
    if (context.policy.looksOnce) await (this.surveyWait ??= pause(this.graceMs, context.signal));
  }
}
