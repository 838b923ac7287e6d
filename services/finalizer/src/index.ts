import { Module } from '@nestjs/common';
import { reconciling } from '@tenure/controller';
import { EndedHolds } from './ledger/ended-holds';
import { LedgerKeeper } from './ledger/keeper';
import { Ledger } from './ledger/ledger';
import { Roster } from './ledger/roster';
import * as reconcilers from './reconcilers';
import { Frontends } from './server/frontends';

@Module(reconciling([...Object.values(reconcilers), EndedHolds], [Frontends, Ledger, Roster], [], [LedgerKeeper]))
export class FinalizerModule {}
