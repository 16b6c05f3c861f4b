package keyhold.interop;

import com.google.gson.Gson;
import java.io.RandomAccessFile;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;
import org.redisson.Redisson;
import org.redisson.config.Config;

/** One process of the benchmark. Argument: its settings as JSON. Each request is one run. */
public final class Bench {
  private record Settings(
      String client, String address, String kind, String name, int locks, int threads, int first, String counters) {}

  private record Run(long durationMs) {}

  private record Result(long elapsedNs, long[] waitsUs) {}

  private interface Step {
    void run() throws Exception;
  }

  private record Mutex(Step acquire, Step release) {}

  public static void main(String[] args) throws Exception {
    Settings settings = new Gson().fromJson(args[0], Settings.class);
    Function<String, Mutex> mutexes = settings.client().equals("curator") ? curator(settings) : redisson(settings);
    try (var file = new RandomAccessFile(settings.counters(), "rw")) {
      LongBuffer counters =
          file.getChannel()
              .map(FileChannel.MapMode.READ_WRITE, 0, (long) settings.locks() * Long.BYTES)
              .order(ByteOrder.LITTLE_ENDIAN)
              .asLongBuffer();
      Stdio.serve(Run.class, run -> measure(settings, mutexes, counters, run));
    }
  }

  private static Result measure(Settings settings, Function<String, Mutex> mutexes, LongBuffer counters, Run run)
      throws Exception {
    boolean writes = !settings.kind().equals("read");
    long start = System.nanoTime();
    long end = start + run.durationMs() * 1_000_000;
    var waits =
        Threads.run(
            settings.threads(),
            thread -> {
              int index = (settings.first() + thread) % settings.locks();
              Mutex mutex = mutexes.apply(settings.name() + index);
              LongStream.Builder waitsUs = LongStream.builder();
              for (long asked; (asked = System.nanoTime()) - end < 0; ) {
                mutex.acquire().run();
                // Not atomic, in memory that all processes share: two holders at once can lose an update.
                long seen = counters.get(index);
                waitsUs.add((System.nanoTime() - asked) / 1000);
                if (writes) counters.put(index, seen + 1);
                mutex.release().run();
              }
              return waitsUs.build().toArray();
            });
    return new Result(System.nanoTime() - start, waits.stream().flatMapToLong(Arrays::stream).toArray());
  }

  private static Function<String, Mutex> redisson(Settings settings) {
    var config = new Config();
    config.useSingleServer().setAddress(settings.address());
    var redisson = Redisson.create(config);
    return name -> {
      var lock = Locks.of(redisson, settings.kind(), name);
      return new Mutex(lock::lock, lock::unlock);
    };
  }

  private static Function<String, Mutex> curator(Settings settings) throws InterruptedException {
    var curator = CuratorFrameworkFactory.newClient(settings.address(), new RetryOneTime(100));
    curator.start();
    curator.blockUntilConnected();
    return name -> {
      var mutex = new InterProcessMutex(curator, "/" + name);
      return new Mutex(mutex::acquire, mutex::release);
    };
  }
}
