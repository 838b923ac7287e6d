import { Module } from '@nestjs/common';
import { Job } from '@tenure/service';
import { Watcher } from './watcher';

@Module({ providers: [{ provide: Job, useClass: Watcher }], exports: [Job] })
export class WatcherModule {}
