subdir('fashion_mnist')
