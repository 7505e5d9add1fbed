// Sharing out one map's rows among threads that may not all be running.
//
// Each thread has a band, and works down it, so that it reuses the rows that it has kept. One that
// runs out takes over the far half of another's. So a thread that the system has set aside holds
// the others up by no more than the row that it is on.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

namespace usvs {

class Schedule {
 public:
  Schedule(int rows, int threads) : bands_(threads), left_(rows) {
    for (int64_t i = 0; i < threads; ++i) {
      bands_[i].rows = Rows{int(rows * i / threads), int(rows * (i + 1) / threads)};
    }
  }

  // Calls make(row) for this thread's share, and returns when every row has been made.
  template <class F>
  void work(int thread, F make) {
    std::atomic<Rows>& own = bands_[thread].rows;
    do {
      int made = 0;
      for (Rows rows = own; rows.begin < rows.end; rows = own) {
        if (!own.compare_exchange_strong(rows, {rows.begin + 1, rows.end})) continue;
        make(rows.begin);
        ++made;
      }
      left_ -= made;
    } while (steal(own));
    wait();
  }

 private:
  struct alignas(8) Rows {
    int begin, end;
  };
  struct alignas(64) Band {
    std::atomic<Rows> rows;
  };

  bool steal(std::atomic<Rows>& own) {
    for (Band& band : bands_) {
      for (Rows rows = band.rows; rows.begin < rows.end; rows = band.rows) {
        const int middle = (rows.begin + rows.end) / 2;
        if (!band.rows.compare_exchange_strong(rows, {rows.begin, middle})) continue;
        own = Rows{middle, rows.end};
        return true;
      }
    }
    return false;
  }

  // After a while it sleeps, which frees its core for the thread that it is waiting for.
  void wait() const {
    using namespace std::chrono_literals;
    const auto patience = std::chrono::steady_clock::now() + 200us;
    while (left_ > 0) {
      if (std::chrono::steady_clock::now() > patience) std::this_thread::sleep_for(50us);
    }
  }

  std::vector<Band> bands_;
  std::atomic<int> left_;
};

}  // namespace usvs
