import { Injectable, Module } from '@nestjs/common';
import { KeyholdModule, WithLock } from '@keyhold/nestjs';

@Injectable()
export class OrdersService {
  @WithLock((orderId: string) => `order:${orderId}`, { waitMs: 5_000 })
  async pay(orderId: string) {
    // One call at a time for each order, across all instances.
    return `paid ${orderId}`;
  }
}

@Module({
  imports: [KeyholdModule.forRoot({ redis: process.env.REDIS_URL ?? 'redis://127.0.0.1:6379' })],
  providers: [OrdersService],
})
export class AppModule {}
