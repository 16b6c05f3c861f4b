package keyhold.interop;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;

final class Threads {
  interface Job<T> {
    T run(int index) throws Exception;
  }

  /** Runs the job on `count` new threads at once, and gives their results. */
  static <T> List<T> run(int count, Job<T> job) throws Exception {
    List<FutureTask<T>> tasks = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      int index = i;
      tasks.add(new FutureTask<>(() -> job.run(index)));
      new Thread(tasks.get(i)).start();
    }
    List<T> results = new ArrayList<>();
    for (FutureTask<T> task : tasks) results.add(task.get());
    return results;
  }
}
