function [labels, n_iter] = kmeans_loops(images, centers)
  % Each column of images is one image, and each column of centers is one starting centre.
  n = size(images, 2);
  k = size(centers, 2);
  labels = zeros(1, n);
  nearest = zeros(1, n);
  distances = zeros(1, k);
  n_iter = 0;
  while true
    n_iter = n_iter + 1;
    for i = 1:n
      pixels = images(:, i);
      for j = 1:k
        difference = pixels - centers(:, j);
        distances(j) = difference' * difference;
      end
      [nearest(i), labels(i)] = min(distances);
    end
    for j = 1:k
      if ~any(labels == j)
        [~, farthest] = max(nearest);
        labels(farthest) = j;
        nearest(farthest) = 0;
      end
    end
    previous = centers;
    for j = 1:k
      centers(:, j) = mean(images(:, labels == j), 2);
    end
    if isequal(centers, previous)
      return
    end
  end
end
