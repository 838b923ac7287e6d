// What a report shows, apart from how it is laid out. Each output format renders a `Page`, and nothing else.
// Any text here may come from the cluster, so each renderer must escape all of it.
import type { LabelledFact, NextStep, ObjectRef, Severity, Unchecked } from '@tenure/findings';

/** One object in a chain of causes. */
export interface ChainLink {
  /** Such as `Bucket media/uploads`. */
  name: string;
  /** A few words, such as `Terminating`. It may be empty. */
  state: string;
}

/** One problem to fix. Like causes are folded into one entry. */
export interface Entry {
  severity: Severity;
  reason: string;
  title: string;
  object: ObjectRef;
  /** The Tenants of the object, and of all that it holds. */
  tenants: string[];
  /** Such as `14m`. Not set if that is unknown. */
  age: string | undefined;
  /** From what is affected down to what is to blame. It is empty if the object is all there is to it. */
  chain: ChainLink[];
  /** With `verbose` facts only if `--verbose` was given. The objects that are alike, and what they hold, come last. */
  evidence: LabelledFact[];
  steps: NextStep[];
  /** How many more objects have the same problem. */
  alike: number;
}

/** A line of one of a plan's lists. */
export interface PlanLine {
  object: string;
  text: string;
}

/** The teardown of one namespace. */
export interface PlanView {
  /** The namespace's name, or the name of what `kind` says. */
  namespace: string;
  /** Set for a result that is not about one namespace. */
  kind?: 'Tenant' | 'Pattern';
  /** The checks that the caller's rights did not cover, each with what is at stake. They are shown first. */
  notChecked: string[];
  /** The order of deletion. The objects of one stage go side by side. */
  stages: PlanLine[][];
  /** The objects that go only if a clean-up stalls. */
  onStall: string[];
  destroys: PlanLine[];
  leaves: PlanLine[];
  breaks: PlanLine[];
  warnings: PlanLine[];
  /** How to avoid what would be left behind. */
  advice?: NextStep[];
  /** How it ended. Not set while the plan is only proposed. */
  result?: { failed: boolean; text: string; evidence?: LabelledFact[]; steps: NextStep[] };
}

export interface Page {
  /** Such as `tenure doctor`. */
  command: string;
  /** The API server's address, or the identity that an installation has stored. */
  cluster: string;
  generatedAt: string;
  /** One or two sentences that answer the user's question. */
  verdict: string;
  /** The services of an installation, for `status`. */
  services?: { head: string[]; rows: string[][] };
  /** What `-o table` shows, for a command whose columns are not those of `entries`. */
  overview?: { head: string[]; rows: string[][] };
  plans: PlanView[];
  /** The worst first. */
  entries: Entry[];
  unchecked: Unchecked[];
  /** What to do next about the report as a whole. */
  closing: NextStep[];
}
