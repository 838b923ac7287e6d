import { Module } from '@nestjs/common';
import { reconciling } from '@tenure/controller';
import * as reconcilers from './reconcilers';
import { Frontends } from './server/frontends';

@Module(reconciling(Object.values(reconcilers), [Frontends]))
export class FinalizerModule {}
